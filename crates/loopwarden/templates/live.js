// Fetches the page again, and keeps what the reader has opened, scrolled to and focused.
async function refresh() {
  try {
    const answer = await fetch(location.href, { signal: AbortSignal.timeout(20000) });
    if (!answer.ok) throw new Error(answer.statusText);
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    for (const { id } of document.querySelectorAll("details[open]")) page.getElementById(id)?.setAttribute("open", "");
    const focused = document.activeElement?.id;
    const scrolled = document.getElementById("outcomes")?.scrollLeft;
    if (getSelection().isCollapsed) document.querySelector("main").replaceWith(page.querySelector("main"));
    document.getElementById(focused)?.focus({ preventScroll: true });
    document.getElementById("outcomes")?.scrollTo(scrolled, 0);
    document.title = page.title;
    document.getElementById("stale").hidden = true;
  } catch {
    document.getElementById("stale").hidden = false;
  }
}

setInterval(() => document.hidden || refresh(), 10000);
document.addEventListener("visibilitychange", () => document.hidden || refresh());
