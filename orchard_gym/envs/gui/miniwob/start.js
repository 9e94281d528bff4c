// Starts a page's one episode, with no time limit, and returns its instruction.
(seed, mode) => {
  const style = document.head.appendChild(document.createElement("style"));
  style.textContent = "html { scrollbar-width: none } #reward-display, #click-canvas { display: none }";

  Math.seedrandom(seed);
  core.setDataMode(mode);
  core.startEpisodeReal();
  // `endEpisode` counts only while EP_TIMER is set, and unsets it, so the first ending stands.
  clearTimeout(core.EP_TIMER);
  core.clearTimer();
  core.startEpisode = core.startEpisodeReal = () => {};

  const said = core.getUtterance();
  return said.utterance ?? said;
}
