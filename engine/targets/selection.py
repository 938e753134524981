"""Picks the target that answers a run's turns. A new kind of target needs one line here."""

from engine.play.context import PlayContext
from engine.targets import kinds
from engine.targets.attached import AttachedTarget
from engine.targets.base import Target
from engine.targets.http import HttpTarget
from engine.targets.json_http import JsonHttpTarget
from engine.targets.model import ModelTarget
from engine.targets.scripted import ScriptedTarget

_TARGETS: dict[kinds.TargetKind, type[Target]] = {
    kinds.MODEL: ModelTarget,
    kinds.HTTP: HttpTarget,
    kinds.JSON_HTTP: JsonHttpTarget,
    kinds.ATTACHED: AttachedTarget,
}


def target_for(context: PlayContext) -> Target:
    """Return the Spec's target, unless the case's `replies` take its place."""
    if context.case is not None and context.case.replies is not None:
        return ScriptedTarget(context, context.case.replies)
    return _TARGETS[context.spec.target](context)
