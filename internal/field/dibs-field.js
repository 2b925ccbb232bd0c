// <dibs-field endpoint="URL"><input></dibs-field> checks a username as it is typed.
// It has no import or export, so that it loads as a classic script and as a module.

/**
 * @typedef {object} Check The reply of GET /v1/check.
 * @property {string} input
 * @property {string} name
 * @property {boolean} available
 * @property {"rules" | "filter" | "cache" | "database"} source
 * @property {string} [reason]
 * @property {string} [message]
 * @property {number} [limit]
 * @property {string} [character]
 * @property {string[]} [suggestions]
 */

/** @typedef {"idle" | "checking" | "available" | "taken" | "invalid" | "unknown"} FieldState */

(() => {
  "use strict";
  if (customElements.get("dibs-field")) return;

  const TIMEOUT_MS = 4000;

  /** @type {Record<string, Record<string, string>>} */
  const MESSAGES = {
    en: {
      checking: "Checking…",
      available: "{name} is available.",
      taken: "That name is taken.",
      reserved: "That name is reserved.",
      too_short: "Use at least {limit} characters.",
      too_long: "Use at most {limit} characters.",
      bad_character: "A name cannot contain {character}.",
      bad_shape: "That name does not have an allowed form.",
      mixed_scripts: "Use letters from one writing system only.",
      unknown: "Cannot check this name right now. You can still continue.",
      suggestions: "Available:",
      space: "spaces",
    },
    ko: {
      checking: "확인 중…",
      available: "사용할 수 있는 이름입니다: {name}",
      taken: "이미 사용 중인 이름입니다.",
      reserved: "예약된 이름이라 사용할 수 없습니다.",
      too_short: "{limit}자 이상 입력해 주세요.",
      too_long: "{limit}자 이하로 입력해 주세요.",
      bad_character: "사용할 수 없는 문자가 있습니다: {character}",
      bad_shape: "사용할 수 없는 형식입니다. 첫 글자와 마지막 글자, 기호의 위치를 확인해 주세요.",
      mixed_scripts: "서로 다른 문자 체계를 섞어 쓸 수 없습니다.",
      unknown: "지금은 이름을 확인할 수 없습니다. 그대로 진행해도 됩니다.",
      suggestions: "추천 이름:",
      space: "공백",
    },
  };

  /** Each state has its own shape, so that colour is never the only sign. */
  const ICONS = {
    idle: "",
    checking: "M10 2a8 8 0 0 1 8 8",
    available: "M10 2a8 8 0 1 0 0 16 8 8 0 0 0 0-16M6.5 10.3l2.4 2.4 4.6-5",
    taken: "M10 2a8 8 0 1 0 0 16 8 8 0 0 0 0-16M7.2 7.2l5.6 5.6m0-5.6-5.6 5.6",
    invalid: "M10 2.5 18.5 17h-17zM10 8v4m0 2.5v.01",
    unknown: "M10 2a8 8 0 1 0 0 16 8 8 0 0 0 0-16M7.8 8a2.2 2.2 0 1 1 3.3 1.9c-.7.4-1.1.7-1.1 1.4m0 2.7v.01",
  };

  // A constructed sheet needs no 'unsafe-inline'. No rule weighs more than one
  // tag name: enough to beat a site's bare `button`, and beaten by any class.
  // Text keeps the site's colour, which is the only one known to be readable there.
  const sheet = new CSSStyleSheet();
  sheet.replaceSync(`
    :where(dibs-field) { --dibs-state: currentColor; }
    :where(dibs-field:not([hidden])) { display: block; }
    :where(dibs-field[data-state=available]) { --dibs-state: var(--dibs-available, #1f9254); }
    :where(dibs-field:is([data-state=taken], [data-state=invalid])) { --dibs-state: var(--dibs-refused, #e0443a); }
    :where(dibs-field[data-state=unknown]) { --dibs-state: var(--dibs-unknown, #b7791f); }
    dibs-field :where(.dibs-status) {
      display: flex; gap: .4em; min-height: 1.5em; margin-top: .5em; font-size: .925em; line-height: 1.5;
      overflow-wrap: anywhere;
    }
    dibs-field :where(.dibs-icon) {
      flex: none; width: 1.25em; height: 1.5em; fill: none; stroke: var(--dibs-state);
      stroke-width: 1.8; stroke-linecap: round; stroke-linejoin: round;
    }
    dibs-field :where(.dibs-progress:empty) { display: none; }
    dibs-field :where(.dibs-suggestions:not([hidden])) {
      display: flex; flex-wrap: wrap; align-items: center; gap: .4em; margin-top: .5em; font-size: .925em;
    }
    dibs-field :where(.dibs-suggestion) {
      width: auto; min-height: 24px; margin: 0; padding: .2em .75em; font: inherit; color: inherit; cursor: pointer;
      background: none; border: 1px solid color-mix(in srgb, currentColor 35%, transparent); border-radius: 1em;
      overflow-wrap: anywhere;
    }
    dibs-field :where(.dibs-suggestion:hover) { background: color-mix(in srgb, currentColor 10%, transparent); }
    @media (prefers-reduced-motion: no-preference) {
      dibs-field:where([data-state=checking]) :where(.dibs-icon) { animation: dibs-spin .8s linear infinite; }
    }
    @keyframes dibs-spin { to { rotate: 1turn; } }
  `);

  /**
   * @template {keyof HTMLElementTagNameMap} T
   * @param {T} tag
   * @param {string} className
   */
  const create = (tag, className, textContent = "") =>
    Object.assign(document.createElement(tag), { className, textContent });

  /** @param {string} tag */
  const createSVG = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);

  let fields = 0;

  class DibsField extends HTMLElement {
    /** @type {HTMLInputElement | null} */
    #input = null;
    /** @type {Check | null} */
    #result = null;
    /** Aborted as soon as the text changes: no older reply outlives it. */
    #pending = new AbortController();
    /** Aborted when the element leaves the page. */
    #connection = new AbortController();
    #composing = false;
    /** The text that the state describes. */
    #text = "";
    /** The validation message that this field set. Any other is the site's, and stays. */
    #refusal = "";

    #status = create("span", "dibs-status");
    #glyph = createSVG("path");
    #progress = create("span", "dibs-progress");
    #message = create("span", "dibs-message");
    #suggestions = create("span", "dibs-suggestions");

    // A script in <head> defines the element before its input is parsed, and
    // frameworks replace inputs.
    #observer = new MutationObserver(() => this.#adoptInput());

    #onReset = (/** @type {Event} */ event) => {
      // The event comes before the form's values change.
      if (event.target === this.#input?.form) setTimeout(() => this.check());
    };

    constructor() {
      super();
      /**
       * Replacements for built-in messages. A site may have set them before this script loaded.
       * @type {Record<string, string>}
       */
      this.messages = Reflect.get(this, "messages") ?? {};

      const icon = createSVG("svg");
      icon.setAttribute("class", "dibs-icon");
      icon.setAttribute("viewBox", "0 0 20 20");
      icon.setAttribute("aria-hidden", "true");
      icon.append(this.#glyph);
      // "Checking…" stays out of the live region, or it would be read at every key.
      this.#message.id = `dibs-message-${++fields}`;
      this.#message.setAttribute("role", "status");
      this.#status.append(icon, this.#progress, this.#message);
      this.#suggestions.setAttribute("role", "group");

      this.#onInput("compositionstart", () => this.#setComposing(true));
      this.#onInput("compositionend", () => this.#setComposing(false));
      this.#onInput("input", (event) => this.#setComposing(event instanceof InputEvent && event.isComposing));
      this.#onInput("change", () => this.#checkIfChanged());
      this.addEventListener("keydown", (event) => this.#moveFocus(event));
    }

    connectedCallback() {
      const root = /** @type {Document | ShadowRoot} */ (this.getRootNode());
      if (!root.adoptedStyleSheets.includes(sheet)) root.adoptedStyleSheets = [sheet, ...root.adoptedStyleSheets];
      this.#observer.observe(this, { childList: true, subtree: true });
      this.#connection = new AbortController();
      const { signal } = this.#connection;
      root.addEventListener("reset", this.#onReset, { signal });
      // Going back restores a form's values without an input event.
      window.addEventListener("pageshow", () => this.#checkIfChanged(), { signal });
      this.#adoptInput();
    }

    disconnectedCallback() {
      this.#observer.disconnect();
      this.#connection.abort();
      this.#restart("idle");
      this.#input = null;
    }

    /** The check object for the current text, or null while there is none. */
    get result() {
      return this.#result;
    }

    /** Checks the current text now. Call it after setting the input's value from a script. */
    check() {
      this.#schedule(0);
    }

    /**
     * @param {string} type
     * @param {(event: Event) => void} listener
     */
    #onInput(type, listener) {
      // Capturing runs before the site's own listeners, which may stop the event.
      this.addEventListener(type, (event) => event.target === this.#input && listener(event), true);
    }

    #adoptInput() {
      /** @type {HTMLInputElement | null} */
      const input = this.querySelector("input:not([type=hidden])");
      if (input && this.#status.parentNode !== this) {
        // A clone, or a page restored from its HTML, brings lifeless copies along.
        for (const copy of this.querySelectorAll(".dibs-status, .dibs-suggestions")) {
          copy.remove();
          input.ariaInvalid = null;
        }
        this.append(this.#status, this.#suggestions);
      }
      if (input === this.#input) return;
      this.#restart("idle");
      this.#input = input;
      this.#composing = false;
      if (!input) return;
      const described = new Set(input.getAttribute("aria-describedby")?.split(/\s+/)).add(this.#message.id);
      input.setAttribute("aria-describedby", [...described].join(" "));
      this.check();
    }

    /** @param {boolean} composing */
    #setComposing(composing) {
      this.#composing = composing;
      this.#schedule(Number(this.getAttribute("delay") ?? 200));
    }

    #checkIfChanged() {
      if (this.#input?.value !== this.#text) this.check();
    }

    /** @param {number} delay */
    #schedule(delay) {
      this.#text = this.#input?.value ?? "";
      const ask = this.#text !== "" && !this.#composing && !this.#isOwn(this.#text);
      const signal = this.#restart(ask ? "checking" : "idle");
      if (ask) setTimeout(() => signal.aborted || this.#ask(signal), delay);
    }

    /**
     * A check has no token, so to the service even the user's own name is taken.
     * @param {string} name
     */
    #isOwn(name) {
      return name === this.getAttribute("own");
    }

    /**
     * Forgets the last verdict and any check under way.
     * @param {"idle" | "checking"} state
     */
    #restart(state) {
      this.#pending.abort();
      this.#pending = new AbortController();
      this.#show(state, null);
      return this.#pending.signal;
    }

    /** @param {AbortSignal} superseded */
    async #ask(superseded) {
      // The site's own listener may have rewritten the text since the key was pressed.
      this.#text = this.#input?.value ?? "";
      const { status, check } = await this.#fetch(superseded);
      if (superseded.aborted) return;
      if (this.#input?.value !== this.#text) return this.check();
      if (!check) {
        this.#show("unknown", null);
        return this.#emit("dibs-error", { status });
      }
      if (this.#isOwn(check.name)) return this.#show("idle", null);
      this.#show(check.available ? "available" : check.reason === "taken" ? "taken" : "invalid", check);
      this.#emit("dibs-check", check);
    }

    /**
     * @param {AbortSignal} superseded
     * @returns {Promise<{status: number, check?: Check}>} The status is 0 if no reply could be read.
     */
    async #fetch(superseded) {
      try {
        const base = (this.getAttribute("endpoint") || ".").replace(/\/?$/, "/");
        const query = new URLSearchParams({ name: this.#text, suggest: this.getAttribute("suggest") ?? "3" });
        const signal = AbortSignal.any([superseded, AbortSignal.timeout(TIMEOUT_MS)]);
        const reply = await fetch(`${base}v1/check?${query}`, { signal });
        const check = reply.ok ? await reply.json() : undefined;
        return { status: reply.status, check: typeof check?.available === "boolean" ? check : undefined };
      } catch {
        return { status: 0 };
      }
    }

    /**
     * @param {FieldState} state
     * @param {Check | null} check
     */
    #show(state, check) {
      this.#result = check;
      this.dataset.state = state;
      this.#glyph.setAttribute("d", ICONS[state]);
      this.#progress.textContent = state === "checking" ? this.#template("checking") : "";
      this.#message.replaceChildren(...(check ? this.#verdict(check) : state === "unknown" ? [this.#template(state)] : []));
      this.#offer(check?.suggestions ?? []);
      this.#refuse(check && !check.available ? this.#message.textContent || this.#template("taken") : "");
    }

    /** @param {string} refusal */
    #refuse(refusal) {
      const input = this.#input;
      if (!input || (!refusal && !this.#refusal)) return;
      const sitesOwn = input.validity.customError && input.willValidate && input.validationMessage !== this.#refusal;
      if (!sitesOwn) {
        input.setCustomValidity(refusal);
        input.ariaInvalid = refusal ? "true" : null;
      }
      this.#refusal = refusal;
    }

    /**
     * Finds a message: the site's, else the service's where it says more, else the built-in one.
     * @param {string} key
     * @param {string} [served] The service's message, which is in English.
     */
    #template(key, served) {
      const lang = this.closest("[lang]")?.getAttribute("lang") ?? document.documentElement.lang;
      const builtIn = /^ko(-|$)/i.test(lang) ? MESSAGES.ko : MESSAGES.en;
      // Only the service knows which of its shape rules a name broke.
      const exact = key === "bad_shape" && builtIn === MESSAGES.en ? served : undefined;
      const own = this.messages[key] ?? this.getAttribute(`message-${key.replaceAll("_", "-")}`);
      return own ?? exact ?? builtIn[key] ?? served ?? builtIn.bad_shape;
    }

    /** @param {Check} check */
    #verdict(check) {
      /** @type {Record<string, string>} */
      const values = { name: check.name, limit: String(check.limit), character: this.#character(check.character) };
      const template = this.#template(check.available ? "available" : (check.reason ?? "taken"), check.message);
      // <bdi> keeps a right-to-left name from reordering the sentence around it.
      return template
        .split(/\{(name|limit|character)\}/)
        .map((part, i) => (i % 2 ? create("bdi", `dibs-${part}`, values[part]) : part));
    }

    /** Shows a visible character as itself, and any other by its code, such as U+200B. */
    #character(code = "") {
      if (!/^U\+(10|[0-9A-F])?[0-9A-F]{4}$/.test(code)) return code;
      const character = String.fromCodePoint(parseInt(code.slice(2), 16));
      if (character === " ") return this.#template("space");
      // These pass for Latin letters, and 'cannot contain “а”' alone would baffle.
      if (/[\p{Script=Cyrillic}\p{Script=Greek}]/u.test(character)) return `“${character}” (${code})`;
      return /[\p{C}\p{Z}\p{M}\p{Default_Ignorable_Code_Point}]/u.test(character) ? code : `“${character}”`;
    }

    /** @param {string[]} names */
    #offer(names) {
      if (this.#suggestions.matches(":focus-within")) this.#input?.focus();
      const label = create("span", "dibs-suggestions-label", this.#template("suggestions"));
      label.id = `${this.#message.id}-label`;
      const buttons = names.map((name) => {
        const button = Object.assign(create("button", "dibs-suggestion", name), { type: "button", dir: "auto" });
        button.addEventListener("click", () => this.#pick(name));
        return button;
      });
      this.#suggestions.hidden = names.length === 0;
      this.#suggestions.setAttribute("aria-labelledby", label.id);
      this.#suggestions.replaceChildren(...(names.length ? [label, ...buttons] : []));
    }

    /** @param {string} name */
    #pick(name) {
      const input = this.#input;
      if (!input || input.readOnly || input.disabled) return;
      // The prototype's setter, since React ignores a change made through the one it installs.
      Reflect.set(HTMLInputElement.prototype, "value", name, input);
      input.focus();
      input.dispatchEvent(new Event("input", { bubbles: true }));
      input.dispatchEvent(new Event("change", { bubbles: true }));
      this.check();
      this.#emit("dibs-pick", { name });
    }

    /** @param {KeyboardEvent} event */
    #moveFocus(event) {
      if (event.isComposing || event.altKey || event.ctrlKey || event.metaKey) return;
      const stops = [this.#input, ...this.#suggestions.querySelectorAll("button")];
      const at = stops.findIndex((stop) => stop === event.target);
      if (at < 0) return;
      /** @type {Record<string, number>} */
      const moves =
        at === 0
          ? { ArrowDown: 1 }
          : { ArrowDown: at + 1, ArrowRight: at + 1, ArrowUp: at - 1, ArrowLeft: at - 1, Escape: 0 };
      const next = stops[moves[event.key]];
      if (!next) return;
      event.preventDefault();
      next.focus();
    }

    /**
     * @param {string} type
     * @param {object} detail
     */
    #emit(type, detail) {
      this.dispatchEvent(new CustomEvent(type, { detail, bubbles: true, composed: true }));
    }
  }

  customElements.define("dibs-field", DibsField);
})();
