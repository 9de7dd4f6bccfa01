import type { Installed } from './state.ts';
import type { Suspects } from './steps.ts';

const mostSuspects = 60;

/** Names objects that an application's next step must read, even if one is running now. */
export function suspect(application: Installed, more: Suspects | undefined): void {
  const including = (suspects: Suspects = []): Suspects => {
    const merged = suspects === 'all' || more === 'all' ? 'all' : [...new Set([...suspects, ...(more ?? [])])];
    return merged.length > mostSuspects ? 'all' : merged;
  };
  application.suspects = including(application.suspects);
  application.laterSuspects &&= including(application.laterSuspects);
}
