"""mil train"""

import json
import sys
import time
from contextlib import suppress
from dataclasses import asdict
from typing import Annotated, Any

import typer

from milcli.cli.flags import METHOD, Data, Json, Labels, Quiet, grouped, typed, with_flags
from milcli.cli.gated import gate_of, judge_for
from milcli.cli.inputs import for_method
from milcli.cli.outputs import check_outputs
from milcli.cli.session import say, working
from milcli.data.bags import Bags
from milcli.data.fingerprint import bag_digests, data_digest
from milcli.errors import GateError, InputError
from milcli.io import Layout, Reading, read_bags
from milcli.methods import DEFAULTS, METHODS, make_methods, method_like
from milcli.methods.method import Method
from milcli.model.model import Model
from milcli.model.record import Origin
from milcli.monitoring.checks import checked_training_set, warn_if_no_better_than_chance
from milcli.monitoring.gate import Gate, Verdict
from milcli.options import archived, built, values_of
from milcli.store import archive
from milcli.store.atomic import is_file, is_standard_output
from milcli.training.train import train


@with_flags(*METHODS.values(), Layout, Gate)
def run(
    data: Data,
    output: Annotated[str, typer.Option("--output", "-o", metavar="MODEL", help="Where to save the model.")],
    method: Annotated[
        str | None, grouped(METHOD, metavar="NAME", help=f"{', '.join(METHODS)}.  [default: {DEFAULTS}]")
    ] = None,
    like: Annotated[str | None, grouped(METHOD, metavar="MODEL", help="Take that model's method and options.")] = None,
    skip_unchanged: Annotated[
        bool, typer.Option("--skip-unchanged", help="Do nothing if the output already has this data and these options.")
    ] = False,
    labels: Labels = None,
    as_json: Json = False,
    quiet: Quiet = False,
    **options: Any,
) -> None:
    """Train a model on labelled bags.

    \b
    Examples:
      mil train train.csv -o model.joblib
      mil train slides/ --labels labels.csv -o model.joblib --method auto
      mil train today.csv -o model.joblib --like model.joblib --holdout test.csv --no-worse
    """
    began = time.monotonic()
    learner, layout = _settings(method, like, options)
    gate = gate_of(options)
    if is_standard_output(output) and (sys.stdout.isatty() or as_json):
        raise InputError(f"-o {output} sends a binary model to standard output. Redirect it, and leave out --json.")
    check_outputs([output], [*data, *(labels or []), gate.holdout])
    reading = Reading(layout=layout, labels=tuple(labels or ()), details=False)
    reading = for_method(reading, learner, sets=1 + (gate.holdout is not None))
    with working(quiet):
        bags = read_bags(data, reading)
        model = _unchanged(output, learner, layout, bags) if skip_unchanged else None
        status, verdict = "unchanged", None
        if model is None:
            target = learner.target_of(bags)
            training_set = checked_training_set(bags, learner, target)
            judge = (
                judge_for(gate, learner, bags, training_set, target, data, reading, output) if gate.measures else None
            )
            model = train(
                learner, bags, training_set=training_set, target=target, origin=Origin(archived(values_of(layout)))
            )
            del training_set  # the gate's folds need the room
            warn_if_no_better_than_chance(model, bags.source)
            verdict = judge(model) if judge else None
            status = "saved" if verdict is None or verdict.passed else "refused"
    if status == "saved":
        archive.save(model, output)
    summary = _summary(status, output, model, verdict) | {"seconds": round(time.monotonic() - began, 3)}
    if as_json:
        with suppress(BrokenPipeError):  # a reader that has gone must not hide a refusal
            print(json.dumps(summary))
    if verdict is not None and not verdict.passed:
        raise GateError(f"{verdict.reason} The model was not saved, and any old one stays.")
    if not (quiet or as_json):
        say(_sentence(summary, model.target.headline))


def _settings(name: str | None, like: str | None, options: dict[str, Any]) -> tuple[Method, Layout]:
    """What is typed now outranks what --like remembers."""
    given, layout = typed(options, *METHODS.values()), typed(options, Layout)
    if like is None:
        return make_methods([name] if name else [], given)[0], built(Layout, layout)
    old = archive.load(like)
    return method_like(old, name, given), built(Layout, old.record.layout | layout)


def _unchanged(output: str, method: Method, layout: Layout, bags: Bags) -> Model | None:
    if not is_file(output):
        return None
    try:
        model = archive.load(output)
        before = model.method, archived(values_of(method_like(model))), built(Layout, model.record.layout)
    except InputError:
        return None
    same_options = before == (method.name, archived(values_of(method)), layout)
    return model if same_options and model.record.training.digest == data_digest(bags, bag_digests(bags)) else None


def _summary(status: str, output: str, model: Model, verdict: Verdict | None) -> dict[str, Any]:
    return {
        "status": status,
        "model": output,
        "method": model.method,
        "task": model.target.task,
        **asdict(model.record.training),
        "features": len(model.encoding.features),
        "path": model.record.params.get("path"),
        "converged": model.record.converged,
        "out_of_fold": model.record.out_of_fold,
        "gate": verdict and asdict(verdict) | {"passed": verdict.passed},
    }


def _sentence(summary: dict[str, Any], headline: str) -> str:
    if summary["status"] == "unchanged":
        return f"{summary['model']} already has this data and these options."
    text = "Saved {model}: {method} on {bags} bags, {instances} instances and {features} features, in {seconds:.1f} s."
    sentences = [text.format_map(summary)]
    if (figure := (summary["out_of_fold"] or {}).get(headline)) is not None:
        sentences.append(f"Out of fold, its {headline.upper()} is {figure:.3f}.")
    if (gate := summary["gate"]) and gate["score"] is not None:
        sentences.append(f"Its {gate['metric']} ({gate['on']}) is {gate['score']:.4f}.")
    return " ".join(sentences)
