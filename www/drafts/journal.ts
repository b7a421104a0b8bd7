// Drafts in localStorage, whose writes are synchronous and so survive a page that is closing.

const JOURNAL_PREFIX = "loopscope/v2/journal/";
/** Version 1 kept every draft in localStorage. Migrating one is the same as replaying a journal entry. */
const VERSION_1_PREFIX = "loopscope/v1/";

export interface JournalEntry {
  key: string;
  text: string;
  storageKey: string;
}

/** Returns undefined if storage is full or denied. */
export function writeEntry(key: string, text: string): JournalEntry | undefined {
  try {
    localStorage.setItem(JOURNAL_PREFIX + key, text);
    return { key, text, storageKey: JOURNAL_PREFIX + key };
  } catch {
    return undefined;
  }
}

export function readEntries(): JournalEntry[] {
  try {
    return Object.entries<string>(localStorage).flatMap(([storageKey, text]) => {
      const prefix = [JOURNAL_PREFIX, VERSION_1_PREFIX].find((prefix) => storageKey.startsWith(`${prefix}draft/`));
      return prefix ? [{ key: storageKey.slice(prefix.length), text, storageKey }] : [];
    });
  } catch {
    return [];
  }
}

/** Keeps the entry if a later save has replaced its text. */
export function removeEntry({ storageKey, text }: JournalEntry): void {
  if (localStorage.getItem(storageKey) === text) localStorage.removeItem(storageKey);
}
