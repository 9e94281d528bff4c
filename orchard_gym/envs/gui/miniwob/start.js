// Starts a page's one episode, with no time limit, and returns its instruction.
(seed, mode, repairs) => {
  const add = (tag, properties) => document.head.append(Object.assign(document.createElement(tag), properties));
  add("style", { textContent: "html { scrollbar-width: none } #reward-display, #click-canvas { display: none }" });
  // The terminal page shows what is typed as HTML, which could otherwise call `endEpisode`.
  add("meta", { httpEquiv: "Content-Security-Policy", content: "script-src 'none'" });

  Math.seedrandom(seed);
  core.setDataMode(mode);
  core.startEpisodeReal();
  // `endEpisode` counts only while EP_TIMER is set, and unsets it, so the first ending stands.
  clearTimeout(core.EP_TIMER);
  core.clearTimer();
  core.startEpisode = core.startEpisodeReal = () => {};
  for (const [start, repair] of Object.entries(repairs)) {
    if (location.pathname.startsWith(`/miniwob/${start}`)) repair();
  }

  // A swatch or an icon would leave a hole in the sentence.
  const pictures = [...document.querySelectorAll("#query .cc, #query .ui-icon")];
  for (const picture of pictures) picture.textContent = "[shown on the page]";
  const said = core.getUtterance();
  for (const picture of pictures) picture.textContent = "";
  return (said.utterance ?? said).replace(/\s+/g, " ");
}
