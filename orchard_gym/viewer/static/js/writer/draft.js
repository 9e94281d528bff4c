// The scenario in the making. A change is kept only if the server can play it, and outlasts a reload.

import { ask } from "../api.js";

export const REQUEST = "AgentUserInterface__send_message_to_agent";
export const REPLY = "AgentUserInterface__send_message_to_user";
const STORED = "orchard-draft";
const VERSION = 1;
const UNDOS_STORED = 20;

export const blank = () => ({ id: "", universe: 0, left_out: [], tags: [], events: [] });

function stored() {
  try {
    const kept = JSON.parse(localStorage.getItem(STORED));
    return kept.version === VERSION ? kept : null;
  } catch {
    return null;
  }
}

export class Drafting {
  draft = null;
  preview = null;
  earlier = [];
  reads = []; // made since the last action, which takes them along as its way of finding things out

  async open() {
    const kept = stored();
    try {
      await this.use(kept?.draft ?? blank(), kept?.earlier ?? []);
    } catch (error) {
      if (!kept || ![400, 404].includes(error.status)) throw error;
      [this.draft, this.preview] = [blank(), await ask("preview", { draft: blank() })];
      return `Your last draft cannot be opened here, and is replaced once you change this one. ${error.message}`;
    }
  }

  // The earlier drafts are stored too, since opening a file or starting anew takes this one's place.
  async use(draft, earlier = this.earlier) {
    this.preview = await ask("preview", { draft });
    if (draft.universe !== this.draft?.universe || !draft.events.length) this.reads = [];
    Object.assign(this, { draft, earlier });
    localStorage.setItem(STORED, JSON.stringify({ version: VERSION, draft, earlier: earlier.slice(-UNDOS_STORED) }));
  }

  change(edit) {
    const draft = structuredClone(this.draft);
    return this.use(edit(draft) ?? draft, [...this.earlier, this.draft]);
  }

  undo() {
    return this.use(this.earlier.at(-1), this.earlier.slice(0, -1));
  }

  async actOut(event) {
    const isOracle = event.kind === "oracle";
    const answer = await ask("act_out", { draft: this.draft, event: { ...event, reads: isOracle ? this.reads : [] } });
    if (answer.read) this.reads.push(answer.read);
    else await this.change((draft) => void draft.events.push(answer.event));
    if (answer.event && isOracle) this.reads = [];
    return answer;
  }

  edit(id, changes) {
    return this.change(
      (draft) =>
        void Object.assign(
          draft.events.find((event) => event.id === id),
          changes,
        ),
    );
  }

  // What followed it now follows what it followed.
  remove(id) {
    return this.change((draft) => {
      const { after } = this.event(id);
      draft.events = draft.events.filter((event) => event.id !== id);
      for (const event of draft.events)
        event.after = [...new Set(event.after.flatMap((parent) => (parent === id ? after : [parent])))];
    });
  }

  event = (id) => this.draft.events.find((event) => event.id === id);
  node = (id) => this.preview.nodes.find((node) => node.id === id);
}
