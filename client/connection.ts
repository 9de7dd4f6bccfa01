import { loadClientConfigProfile, toClientOptions } from '@temporalio/envconfig';
import { messageOf } from '../kfdef/problem.ts';

export interface TemporalSettings {
  namespace: string;
  /** Suits both `Connection.connect` and `NativeConnection.connect`. */
  connection: {
    address: string;
    tls?:
      | boolean
      | {
          serverNameOverride?: string;
          serverRootCACertificate?: Uint8Array;
          clientCertPair?: { crt: Uint8Array; key: Uint8Array };
        };
    apiKey?: string;
    metadata?: Record<string, string>;
  };
  /** True if neither a variable nor a profile names an address, so it is Temporal's default. */
  defaulted: boolean;
}

/** Reads Temporal's usual variables, and the profile in its `temporal.toml`. An empty variable counts as unset. */
export function temporalSettings(env: NodeJS.ProcessEnv = process.env): TemporalSettings {
  const overrideEnvVars = Object.fromEntries(Object.entries(env).filter(([, value]) => value)) as Record<
    string,
    string
  >;
  try {
    const profile = loadClientConfigProfile({ overrideEnvVars });
    // Half a pair would be dropped without a word.
    if (!profile.tls?.clientCert !== !profile.tls?.clientKey) {
      throw new Error('mutual TLS needs both TEMPORAL_TLS_CLIENT_CERT_PATH and TEMPORAL_TLS_CLIENT_KEY_PATH');
    }
    const { namespace, connectionOptions } = toClientOptions(profile);
    const { address, tls, apiKey, metadata } = connectionOptions;
    return {
      namespace: namespace ?? 'default',
      connection: {
        address: address ?? 'localhost:7233',
        tls: tls ?? undefined,
        apiKey,
        metadata: metadata as Record<string, string> | undefined,
      },
      defaulted: address === undefined,
    };
  } catch (error) {
    throw new Error(`cannot read the settings for Temporal: ${messageOf(error)}`, { cause: error });
  }
}
