// <dibs-field endpoint="URL"><input></dibs-field> checks a username as it is typed.
// It has no import or export, so that it loads as a classic script and as a module.

/** @import { Check, DibsField, DibsFieldEventMap, FieldState } from "./types.js" */

(() => {
  "use strict";
  // A server that renders pages may import this too, and has no elements.
  if (typeof customElements === "undefined" || customElements.get("dibs-field")) return;

  const TIMEOUT_MS = 4000;
  /** The wait after a failed check starts here, and doubles up to the longest. */
  const RETRY_MS = { first: 1000, longest: 30_000 };

  /**
   * By state, reason or rule. English needs no rules: the service's own sentence is exact.
   * @type {Record<string, Record<string, string>>}
   */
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
      allowed: "Allowed: {allowed}",
      any_script: "letters of any alphabet",
      script: "{script} letters",
    },
    ko: {
      checking: "확인 중…",
      available: "사용할 수 있는 이름입니다: {name}",
      taken: "이미 사용 중인 이름입니다.",
      reserved: "예약된 이름이라 사용할 수 없습니다.",
      too_short: "{limit}자 이상 입력해 주세요.",
      too_long: "{limit}자 이하로 입력해 주세요.",
      bad_character: "사용할 수 없는 문자가 있습니다: {character}",
      bad_shape: "사용할 수 없는 형식입니다.",
      mixed_scripts: "서로 다른 문자 체계를 섞어 쓸 수 없습니다.",
      unknown: "지금은 이름을 확인할 수 없습니다. 그대로 진행해도 됩니다.",
      suggestions: "추천 이름:",
      space: "공백",
      allowed: "(쓸 수 있는 문자: {allowed})",
      any_script: "모든 언어의 글자",
      script: "{script} 문자",
      too_short_without_ignored: "{limit}자 이상 입력해 주세요. 다음 문자는 세지 않습니다: {allowed}",
      invisible: "보이지 않는 문자가 들어 있습니다: {character}",
      invalid_utf8: "깨진 문자가 들어 있습니다: {character}",
      starts_with_separator: "첫 글자로 쓸 수 없는 문자입니다: {character}",
      ends_with_separator: "마지막 글자로 쓸 수 없는 문자입니다: {character}",
      adjacent_separators: "다음 기호는 연달아 쓸 수 없습니다: {allowed}",
      needs_letter: "숫자나 기호가 아닌 글자가 하나 이상 있어야 합니다.",
      stray_mark: "악센트나 모음 기호는 글자 뒤에 와야 하며, 반복하거나 여러 개 쌓을 수 없습니다.",
      right_to_left: "오른쪽에서 왼쪽으로 쓰는 이름은 글자로 시작하고, 글자나 숫자로 끝나야 합니다.",
      mixed_digits: "서로 다른 종류의 숫자를 섞어 쓸 수 없습니다.",
      email_shape: "주소는 name@example.com 형식이어야 합니다.",
      email_dots: "“@” 앞부분은 점으로 시작하거나 끝날 수 없고, 점을 연달아 쓸 수 없습니다.",
      email_domain: "“@” 뒷부분은 example.com 같은 도메인이어야 합니다.",
      email_local_too_long: "“@” 앞부분이 너무 깁니다.",
      script_latin: "라틴 문자",
      script_greek: "그리스 문자",
      script_cyrillic: "키릴 문자",
      script_arabic: "아랍 문자",
      script_hangul: "한글",
      script_han: "한자",
      script_hiragana: "히라가나",
      script_katakana: "가타카나",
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
    @media (any-pointer: coarse), (max-width: 480px) {
      dibs-field :where(.dibs-suggestion) { min-width: 44px; min-height: 44px; border-radius: 22px; }
    }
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

  /** @implements {DibsField} */
  class Field extends HTMLElement {
    static observedAttributes = ["endpoint", "space", "scope", "own"];

    /** @type {HTMLInputElement | null} */
    #input = null;
    /** @type {Check | null} */
    #result = null;
    /** Aborted as soon as the text changes: no older reply outlives it. */
    #pending = new AbortController();
    /** Aborted when the element leaves the page. */
    #connection = new AbortController();
    /** The longest that the next retry waits. */
    #backoff = RETRY_MS.first;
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
    // frameworks replace inputs. React sets a value with no event, but sets the attribute too.
    #observer = new MutationObserver(() => {
      this.#adoptInput();
      this.#checkIfChanged(this.#delay);
    });

    #onReset = (/** @type {Event} */ event) => {
      // The event comes before the form's values change.
      if (event.target === this.#input?.form) setTimeout(() => this.check());
    };

    constructor() {
      super();
      /**
       * A site may have set these before this script loaded.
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

      // An input method's text is checked like any other: it may stay unfinished for as long as the word does.
      this.#onInput("input", () => this.#checkIfChanged(this.#delay));
      this.#onInput("change", () => this.#checkIfChanged(0));
      this.#onInput("focus", () => this.#retryNow());
      this.addEventListener("keydown", (event) => this.#moveFocus(event));
    }

    connectedCallback() {
      const root = /** @type {Document | ShadowRoot} */ (this.getRootNode());
      if (!root.adoptedStyleSheets.includes(sheet)) root.adoptedStyleSheets = [sheet, ...root.adoptedStyleSheets];
      this.#observer.observe(this, { childList: true, subtree: true, attributeFilter: ["value"] });
      this.#connection = new AbortController();
      const { signal } = this.#connection;
      root.addEventListener("reset", this.#onReset, { signal });
      // Going back restores a form's values without an input event.
      window.addEventListener("pageshow", () => this.#checkIfChanged(0), { signal });
      for (const type of ["online", "focus"]) window.addEventListener(type, () => this.#retryNow(), { signal });
      this.#adoptInput();
    }

    disconnectedCallback() {
      this.#observer.disconnect();
      this.#connection.abort();
      this.#restart("idle");
      this.#input = null;
    }

    /**
     * A verdict holds only for the question that it answered.
     * @param {string} _name
     * @param {string | null} before
     * @param {string | null} now
     */
    attributeChangedCallback(_name, before, now) {
      if (this.#input && before !== now) this.check();
    }

    get result() {
      return this.#result;
    }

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
      if (!input) return;
      const described = new Set(input.getAttribute("aria-describedby")?.split(/\s+/)).add(this.#message.id);
      input.setAttribute("aria-describedby", [...described].join(" "));
      this.check();
    }

    get #delay() {
      return Number(this.getAttribute("delay") ?? 200);
    }

    /**
     * The end of a composition changes nothing, and must not take a suggestion from under the finger that ended it.
     * @param {number} delay
     */
    #checkIfChanged(delay) {
      if (this.#input && this.#input.value !== this.#text) this.#schedule(delay);
    }

    /** @param {number} delay */
    #schedule(delay) {
      this.#text = this.#input?.value ?? "";
      const ask = this.#text !== "" && !this.#isOwn(this.#text);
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
      this.#backoff = RETRY_MS.first;
      this.#show(state, null);
      return this.#supersede();
    }

    #supersede() {
      this.#pending.abort();
      this.#pending = new AbortController();
      return this.#pending.signal;
    }

    #retryNow() {
      if (this.dataset.state === "unknown") this.#ask(this.#supersede());
    }

    /**
     * The message stays as it is during retries, so that it is announced once.
     * @param {number} status
     * @param {AbortSignal} superseded
     */
    #fail(status, superseded) {
      if (this.dataset.state !== "unknown") this.#show("unknown", null);
      // Chance spreads the pages that one outage has stopped together.
      setTimeout(() => superseded.aborted || this.#ask(superseded), this.#backoff * (1 - Math.random() / 4));
      this.#backoff = Math.min(2 * this.#backoff, RETRY_MS.longest);
      this.#emit("dibs-error", { status });
    }

    /** @param {AbortSignal} superseded */
    async #ask(superseded) {
      // The site's own listener may have rewritten the text since the key was pressed.
      if (this.#input?.value !== this.#text) return this.check();
      const { status, check } = await this.#fetch(superseded);
      if (superseded.aborted) return;
      if (this.#input?.value !== this.#text) return this.check();
      if (!check) return this.#fail(status, superseded);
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
        for (const key of ["space", "scope"]) {
          const value = this.getAttribute(key);
          if (value) query.set(key, value);
        }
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

    get #builtIn() {
      const lang = this.closest("[lang]")?.getAttribute("lang") ?? document.documentElement.lang;
      return /^ko(-|$)/i.test(lang) ? MESSAGES.ko : MESSAGES.en;
    }

    /** @param {string} key */
    #sitesMessage(key) {
      return this.messages?.[key] ?? this.getAttribute(`message-${key.replaceAll("_", "-")}`);
    }

    /** @param {string} key */
    #template(key) {
      return this.#sitesMessage(key) ?? this.#builtIn[key];
    }

    /**
     * Finds a refusal's message: the site's, else the most exact one in the page's language.
     * @param {Check} check
     */
    #whyNot({ reason = "taken", rule = reason, message, allowed }) {
      // As a message's key, "space" is a word and not a sentence.
      const keys = rule === "space" ? [reason] : [rule, reason];
      const sites = keys.map((key) => this.#sitesMessage(key)).find((own) => own !== null);
      if (sites !== undefined) return sites;
      const builtIn = this.#builtIn;
      const sentences = [builtIn === MESSAGES.en && message, ...keys.map((key) => builtIn[key]), message];
      const sentence = sentences.find(Boolean) || builtIn.bad_shape;
      return reason === "bad_character" && allowed ? `${sentence} ${this.#template("allowed")}` : sentence;
    }

    /** @param {Check} check */
    #verdict(check) {
      /** @type {Record<string, string>} */
      const values = {
        name: check.name,
        limit: String(check.limit),
        character: this.#character(check.character),
        allowed: (check.allowed?.split(" ") ?? []).map((item) => this.#allowedItem(item)).join(", "),
      };
      // <bdi> keeps a right-to-left name from reordering the sentence around it.
      return (check.available ? this.#template("available") : this.#whyNot(check))
        .split(/\{(name|limit|character|allowed)\}/)
        .map((part, i) => (i % 2 ? create("bdi", `dibs-${part}`, values[part]) : part));
    }

    /** Shows a visible character as itself, and adds the code, such as U+0430, of any that is not ASCII. */
    #character(code = "") {
      if (!/^U\+(10|[0-9A-F])?[0-9A-F]{4}$/.test(code)) return code;
      const character = String.fromCodePoint(parseInt(code.slice(2), 16));
      if (/[\p{C}\p{M}\p{Default_Ignorable_Code_Point}]/u.test(character)) return code;
      const shown = /\p{Z}/u.test(character) ? this.#template("space") : `“${character}”`;
      return character < "\x80" ? shown : `${shown} (${code})`;
    }

    /** @param {string} item A character, a range, a script or "any". */
    #allowedItem(item) {
      if (item === "any") return this.#template("any_script");
      if (/^.$/u.test(item)) return `“${item}”`;
      if (/^.-.$/u.test(item)) return item.replace(/^(.)-/u, "$1–");
      return this.#template(`script_${item.toLowerCase()}`) ?? this.#template("script").replace("{script}", item.replaceAll("_", " "));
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
     * @template {keyof DibsFieldEventMap} T
     * @param {T} type
     * @param {DibsFieldEventMap[T]["detail"]} detail
     */
    #emit(type, detail) {
      this.dispatchEvent(new CustomEvent(type, { detail, bubbles: true, composed: true }));
    }
  }

  customElements.define("dibs-field", Field);
})();
