/** The reply of GET /v1/check. */
export interface Check {
  /** The text as typed. */
  input: string;
  /** The form that would be stored and shown. */
  name: string;
  available: boolean;
  source: "rules" | "filter" | "cache" | "database";
  /** Why the name is not available, such as "taken" or "bad_shape". */
  reason?: string;
  /** Exactly which rule an invalid name broke, such as "starts_with_separator". */
  rule?: string;
  /** A sentence in English for the person who typed. */
  message?: string;
  limit?: number;
  /** The character at fault, like "U+200B". */
  character?: string;
  /** Characters, ranges and scripts, between spaces: "0-9 a-z _ Greek". */
  allowed?: string;
  suggestions?: string[];
}

/** The values of the element's `data-state`. */
export type FieldState = "idle" | "checking" | "available" | "taken" | "invalid" | "unknown";

export interface DibsField extends HTMLElement {
  /** Replacements for built-in messages, by key. */
  messages: Record<string, string>;
  /** The check object for the current text, or null while there is none. */
  readonly result: Check | null;
  /** Checks the current text now. Call it after setting the input's value from a script. */
  check(): void;
}

export interface DibsFieldEventMap {
  "dibs-check": CustomEvent<Check>;
  /** The status is 0 if no reply could be read. */
  "dibs-error": CustomEvent<{ status: number }>;
  "dibs-pick": CustomEvent<{ name: string }>;
}

declare global {
  interface HTMLElementTagNameMap {
    "dibs-field": DibsField;
  }
  // The events bubble, so any element, the document and the window can listen.
  interface GlobalEventHandlersEventMap extends DibsFieldEventMap {}
}
