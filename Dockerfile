# scripts/check-docker.js replays these steps without an engine, so they keep to paths relative to WORKDIR.
FROM node:20.20.2-bookworm-slim AS base
# Temporal's native core reads the system's certificates. git and ssh fetch repos. tini reaps what they leave behind.
RUN apt-get update \
  && apt-get install --yes --no-install-recommends ca-certificates git openssh-client tini \
  && rm -rf /var/lib/apt/lists/*

FROM base AS build
WORKDIR /build
COPY package.json package-lock.json .npmrc ./
RUN npm ci --ignore-scripts --no-audit --no-fund
COPY . .
RUN npm run build && npm prune --omit=dev --ignore-scripts --no-audit --no-fund
RUN node scripts/copy-program.js kustomize bin

FROM base
WORKDIR /opt/kfkeep
COPY --from=build /build/node_modules node_modules
COPY --from=build /build/bin bin
COPY --from=build /build/dist dist
COPY package.json LICENSE ./
RUN ln -s ../dist/cli/main.js bin/kfkeep
ENV PATH=/opt/kfkeep/bin:$PATH
ENV NODE_ENV=production
ENV KFKEEP_CACHE_DIR=/tmp/kfkeep
# The image's user "node", by number so that Kubernetes can check runAsNonRoot.
USER 1000:1000
ENTRYPOINT ["tini", "--", "kfkeep"]
CMD ["worker"]
