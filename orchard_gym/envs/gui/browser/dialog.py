"""`alert`, `confirm` and `prompt` show in no screenshot, so a page of our own stands in for them."""

import dataclasses
import html
import json

from orchard_gym.envs.gui.browser import pacing
from orchard_gym.envs.gui.browser.chromium import Message
from orchard_gym.envs.gui.browser.origins import Origins
from orchard_gym.envs.gui.browser.web import Request, Response
from orchard_gym.envs.gui.browser.window import Window

_URL = "https://dialog.test/"
_PAGE = """<!doctype html>
<style>
  body {{ margin: 0; height: 100vh; overflow: hidden; background: #fff url(/behind.png) no-repeat }}
  dialog {{ margin-top: 0; width: 400px; padding: min(20px, 4vw); border: 1px solid; border-radius: 8px }}
  dialog, input, button {{ font: 14px Arial, sans-serif; box-sizing: border-box }}
  p {{ margin: 0 0 14px; max-height: 50vh; overflow: auto; white-space: pre-wrap; overflow-wrap: anywhere }}
  input {{ width: 100%; margin-bottom: 14px; padding: 6px }}
  div {{ display: flex; flex-direction: row-reverse; gap: 8px }}
  button {{ width: 76px; height: 32px; border: 1px solid #aaa; border-radius: 16px; background: #fff }}
  #ok {{ border: 0; background: #1967d2; color: #fff }}
</style>
<dialog><form method="dialog"><p>{message}</p>{field}
  <div><button id="ok" value="ok" {focus}>OK</button>{cancel}</div>
</form></dialog>
<script>
  const dialog = document.querySelector("dialog"), field = document.querySelector("input");
  const reply = (accept) =>
    fetch("/", {{ method: "POST", body: JSON.stringify({{ accept, text: field?.value }}) }});
  dialog.showModal();
  field?.select();
  onsubmit = (event) => (event.preventDefault(), reply(event.submitter.id === "ok"));
  addEventListener("keydown", (event) => event.key === "Escape" && (event.preventDefault(), reply(false)));
</script>"""


class Dialog:
    """It has a context of its own, because the process of the page that asks is blocked.

    Attributes:
        answer: `accept` and perhaps `text`, once the agent has chosen.
    """

    def __init__(self, owner: Window, asked: Message, behind: bytes) -> None:
        self.kind, self.message = asked["type"], asked["message"][:2000]
        self.answer: Message | None = None
        self._default, self._behind = asked.get("defaultPrompt", ""), behind
        settings = dataclasses.replace(
            owner.settings, origins=Origins([_URL]), respond=self._respond, seed=0, before_write=None
        )
        self.window = Window(owner.channel.chromium, settings)

    def show(self) -> None:
        self.window.navigate(_URL)
        pacing.settle(self.window)

    def _respond(self, request: Request) -> Response:
        if request.method == "POST":
            self.answer = json.loads(request.body)
            return Response()
        if request.path == "/behind.png":
            return Response(self._behind, headers=(("Content-Type", "image/png"),))
        field = f'<input id="answer" aria-label="Answer" value="{html.escape(self._default)}" autofocus>'
        return Response(
            _PAGE.format(
                message=html.escape(self.message),
                field=field if self.kind == "prompt" else "",
                focus="" if self.kind == "prompt" else "autofocus",
                cancel="" if self.kind == "alert" else '<button id="cancel">Cancel</button>',
            )
        )
