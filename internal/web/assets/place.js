// The reader's place in the lesson: reached on arrival, shown in the contents, and kept in another language.

import { find, findAll, set } from "./dom.js";

/** The figures above a linked section grow as the server answers. This holds it in view until the reader takes over. */
function holdTarget() {
  const target = document.getElementById(location.hash.slice(1));
  const [arrival] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  // After Back or a reload, the browser returns to where the reader was.
  if (!target || arrival?.type !== "navigate") return;
  const observer = new ResizeObserver(() => target.scrollIntoView({ behavior: "instant" }));
  observer.observe(document.body);
  for (const type of ["wheel", "pointerdown", "keydown", "focusin", "hashchange"]) {
    window.addEventListener(type, () => observer.disconnect(), { once: true, passive: true });
  }
}

/** @param {string} hash */
function translateAt(hash) {
  for (const link of findAll("a[hreflang]")) /** @type {HTMLAnchorElement} */ (link).hash = hash;
}

/** Follows the section that crosses the upper part of the window. */
function followReader() {
  const observer = new IntersectionObserver(
    (entries) => {
      const section = entries.findLast((entry) => entry.isIntersecting)?.target;
      if (!section) return;
      for (const link of findAll(".contents li a")) {
        set(link, { "aria-current": link.getAttribute("href") === `#${section.id}` ? "location" : undefined });
      }
      /** @type {HTMLAnchorElement} */ (find(".contents [hreflang]")).hash = section.id;
    },
    { rootMargin: "-25% 0px -74%" },
  );
  for (const section of findAll("article > section")) observer.observe(section);
}

export function keepPlace() {
  holdTarget();
  followReader();
  // The masthead's link keeps to the address: to reach it, the reader scrolls past every earlier section.
  translateAt(location.hash);
  window.addEventListener("hashchange", () => translateAt(location.hash));
}
