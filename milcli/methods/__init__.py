"""The methods, by the names that `--method` takes."""

from collections.abc import Mapping, Sequence
from typing import Any

from milcli.errors import InputError
from milcli.methods.attention import Attention
from milcli.methods.auto import Auto
from milcli.methods.baselines.apr import Apr
from milcli.methods.baselines.dd_svm import DdSvm
from milcli.methods.baselines.density import DiverseDensity, EmDd
from milcli.methods.baselines.mi_nn import MiNn
from milcli.methods.boosting import Boosting
from milcli.methods.forests import InstanceTrees, Trees
from milcli.methods.linear import Linear
from milcli.methods.method import Method
from milcli.methods.svm.embedding import Embedding
from milcli.methods.svm.mi_svm import MiSvmBag, MiSvmInstance
from milcli.methods.svm.mkmi_svm import MkmiSvm
from milcli.methods.svm.set_kernel import SetKernel
from milcli.methods.svm.smile import Smile
from milcli.model.model import Model
from milcli.options import declared, flag_of, own_options, parsed

_ALL: list[type[Method]] = [
    Auto,
    Smile,
    MkmiSvm,
    MiSvmBag,
    MiSvmInstance,
    SetKernel,
    Embedding,
    Trees,
    InstanceTrees,
    Boosting,
    Linear,
    Attention,
    Apr,
    DiverseDensity,
    EmDd,
    DdSvm,
    MiNn,
]
METHODS = {method.name: method for method in _ALL}

DEFAULTS = f"{Auto.name}, or the first method that takes the options given"


def advice_after(name: str) -> str:
    """For a user whose model has learned nothing."""
    return "or add bags" if name == Auto.name else f"or try --method {Auto.name}"


def kind_of(name: str) -> type[Method]:
    if name.lower() not in METHODS:
        raise InputError(f"--method cannot be {name!r}: it must be one of {', '.join(METHODS)}.")
    return METHODS[name.lower()]


def make_methods(names: Sequence[str], options: Mapping[str, Any]) -> list[Method]:
    """Each method takes the options that it has. One that none of them has is an error. No names give the default."""
    task = parsed(Method, {"task": options.get("task")})["task"]
    kinds = list(dict.fromkeys(map(kind_of, names))) or [_implied(task, options)]
    for kind in kinds:
        if task not in kind.tasks:
            able = ", ".join(each.name for each in _ALL if task in each.tasks)
            raise InputError(f"{kind.name} cannot serve --task {task}. Use one of {able} as the --method.")
    for name in options:
        if not any(name in declared(kind) for kind in kinds):
            users = [kind for kind in _ALL if name in declared(kind)]
            raise InputError(
                f"{flag_of(declared(users[0])[name])} is not used by {' or '.join(kind.name for kind in kinds)}. "
                f"Leave it out, or use --method {' or '.join(kind.name for kind in users)}."
            )
    return [kind(**own_options(kind, options)).checked() for kind in kinds]


def _implied(task: str, options: Mapping[str, Any]) -> type[Method]:
    """Options that only some methods have select the first that takes most of them, SMILE before the rest."""
    if set(options) <= set(declared(Method)):
        return Auto
    able = [kind for kind in (METHODS[Smile.name], *_ALL) if task in kind.tasks]
    return max(able, key=lambda kind: len(own_options(kind, options)))


def method_like(model: Model, name: str | None = None, typed: Mapping[str, Any] | None = None) -> Method:
    """The method and the options that made this model, as far as no others are given."""
    kind, typed = kind_of(name or model.method), typed or {}
    inherited = kind.inherited(own_options(kind, model.record.options), own_options(kind, typed))
    return make_methods([kind.name], inherited | dict(typed))[0]
