"""Records who changed a draft, so that a conflict between edits can name the other author."""

from collections.abc import Callable

from assistants.models import Assistant, DraftEdit
from assistants.snapshots import load_spec
from engine.schema.spec import Spec

_EDITS_KEPT = 50


def record_edit(assistant: Assistant, author: str, new_hash: str) -> None:
    """Record an edit. Call it under the lock, while the assistant still has its old draft."""
    edits = DraftEdit.objects.of(assistant.workspace_id).filter(assistant=assistant)
    edits.filter(id__in=edits.order_by("-id").values("id")[_EDITS_KEPT - 1 :]).delete()
    DraftEdit.objects.create(
        workspace_id=assistant.workspace_id,
        assistant=assistant,
        author=author,
        old_hash=assistant.draft_hash,
        new_hash=new_hash,
    )


def authors_since(
    assistant: Assistant, draft_hash: str, matters: Callable[[Spec, Spec], bool] | None = None
) -> list[str]:
    """List the people who edited the draft since it had that hash, the latest first.

    `matters` is given the Spec before and after each edit, and chooses the edits that count.
    """
    workspace_id, authors = assistant.workspace_id, []
    for edit in DraftEdit.objects.of(workspace_id).filter(assistant=assistant).order_by("-id"):
        if edit.new_hash == draft_hash:
            break
        specs = (load_spec(workspace_id, each) for each in (edit.old_hash, edit.new_hash))
        if edit.author not in authors and (matters is None or matters(*specs)):
            authors.append(edit.author)
    return authors
