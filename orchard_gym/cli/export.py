"""`export`."""

import enum
import math
from pathlib import Path
from typing import Annotated

import typer

from orchard_gym.cli import options, output
from orchard_gym.core.errors import InputError
from orchard_gym.traces.exports import atif, sft, swebench, tokens, writing
from orchard_gym.traces.exports.selection import Selection, in_words
from orchard_gym.traces.format import Trace


class Format(enum.StrEnum):
    sft = "sft"
    tokens = "tokens"
    atif = "atif"
    swebench = "swebench"


class Episodes(enum.StrEnum):
    successes = "successes"
    all = "all"


def export(
    folder: Annotated[Path, typer.Argument(metavar="DIR", help="A run's folder, or a file of episodes.")],
    format: Annotated[Format, typer.Option(help="For TRL, prime-rl, Harbor or SWE-bench's harness.")],
    out: Annotated[Path, typer.Option(help="A file; for atif, a new folder.")],
    episodes: Annotated[
        Episodes | None, typer.Option(help="By default successes for sft, and otherwise all. Never a fault.")
    ] = None,
    repeat: Annotated[
        int | None, typer.Option(min=0, help="Only this try of each task. For swebench, 0 by default.")
    ] = None,
    row_per_reply: Annotated[
        bool, typer.Option("--row-per-reply", help="sft: for chat templates that do not mark replies.")
    ] = False,
    calls_as_text: Annotated[
        bool, typer.Option("--calls-as-text", help="sft: for chat templates that know no tools.")
    ] = False,
    max_images: Annotated[
        int | None, typer.Option(min=0, help="sft: the latest images in a row. By default, as the model saw.")
    ] = None,
    temperature: Annotated[
        float | None, typer.Option(help="tokens: the sampling temperature. By default, the run's.")
    ] = None,
    as_json: options.Json = False,
) -> None:
    """Write a run as training data, trajectories or predictions."""
    output.keep_stdout_for_json(as_json)
    for flag, is_given, owner in (
        ("--row-per-reply", row_per_reply, Format.sft),
        ("--calls-as-text", calls_as_text, Format.sft),
        ("--max-images", max_images is not None, Format.sft),
        ("--temperature", temperature is not None, Format.tokens),
    ):
        if is_given and format != owner:
            raise InputError(f"{flag} is for --format {owner}.")
    if temperature is not None and not 0 < temperature < math.inf:
        raise InputError(f"--temperature must be above 0, not {temperature}.")
    if format == Format.swebench and out.suffix not in (".json", ".jsonl"):
        raise InputError("SWE-bench reads only a file whose name ends in .jsonl or .json.")
    writing.check_target(out, folder, is_folder=format == Format.atif)
    selection = Selection(
        folder,
        successes_only=episodes == Episodes.successes if episodes else format == Format.sft,
        repeat=(repeat or 0) if format == Format.swebench else repeat,
    )
    with writing.replacing(out) as path:
        if format == Format.sft:
            layout = sft.Layout(
                row_per_reply=row_per_reply, calls_as_text=calls_as_text, max_images=max_images
            )
            writing.write(path, map(writing.json_line, sft.chat_rows(selection, _sees_images, layout)))
        elif format == Format.tokens:
            samples = tokens.token_samples(selection, _sees_images, temperature=temperature)
            writing.write(path, map(writing.json_line, samples))
        elif format == Format.atif:
            atif.write_trajectories(selection, path, _sees_images)
        else:
            writing.write(path, swebench.predictions(selection, as_list=out.suffix == ".json"))
    _report(selection, format, out, as_json)


def _sees_images(trace: Trace, role: str) -> bool:
    from orchard_gym.training.sft import _sees_world

    try:
        return _sees_world(trace, role)
    except InputError as error:
        advice = " For sft, --max-images 0 does without."
        raise InputError(str(error).replace(" Pass max_images=0.", advice)) from None


def _report(selection: Selection, format: Format, out: Path, as_json: bool) -> None:
    if as_json:
        names = ("episodes", "samples", "left_out", "replies_left_out", "notes")
        about = {"format": format, "out": str(out)}
        return output.print_json(about | {name: getattr(selection, name) for name in names})
    output.say(f"Wrote {out}. Episodes: {selection.episodes:,}. Samples: {selection.samples:,}.")
    output.say(f"Episodes left out: {in_words(selection.left_out) or 'none'}.")
    if selection.replies_left_out:
        output.say(f"Replies not trained on: {in_words(selection.replies_left_out)}.")
    for note in selection.notes:
        output.say(note)
    return None
