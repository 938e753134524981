"""Finds, for each case that an edited Spec fails, the smallest set of edits that breaks it."""

from collections.abc import Sequence
from dataclasses import dataclass

from engine.experiments.causes import Confirmation, NoEvidence, confirm, first_breaking, passes
from engine.experiments.plans import Changes, Plan, side_by_side

_LARGEST_SET = 3
_SEARCHES = 3


@dataclass
class Blamed:
    edits: Changes = Changes()  # noqa: RUF009
    """No edits means that the case is undecided."""
    reason: str = "The experiment ended before this case was decided."
    confirmation: Confirmation | None = None
    undoing_mends: bool | None = None
    """Whether the case passes once these edits are undone. If not, another edit breaks it too."""


class BlameSearch:
    def __init__(self, *, cases: int, edits: int, min_pass_rates: Sequence[float] = ()) -> None:
        self._min_pass_rates = min_pass_rates or [1.0] * cases
        self._cases, self._edits = cases, list(range(edits))
        self.blamed: dict[int, Blamed] = {}
        """This holds each case that failed or errored with all the edits made."""

    def plan(self) -> Plan[None]:
        return side_by_side(self._examine(case) for case in range(self._cases))

    def _examine(self, case: int) -> Plan[None]:
        everything, found = Changes(self._edits), Blamed()
        try:
            if (yield from passes(case, everything)):
                return
            self.blamed[case] = found
            if (yield from passes(case, everything, within=2)) and (
                yield from passes(case, everything)
            ):
                del self.blamed[case]  # It failed by luck.
            elif not (yield from passes(case, Changes(), within=5)):
                found.reason = "It fails on the version too, as that runs today."
            else:
                yield from self._search(case, found)
        except NoEvidence:
            self.blamed[case] = found
            if not found.edits:
                found.reason = "Its runs errored, and an error is no evidence."

    def _search(self, case: int, found: Blamed) -> Plan[None]:
        for _ in range(_SEARCHES):
            suspects = yield from self._suspects(case)
            if confirmed := (yield from self._confirmed(case, suspects)):
                (found.edits, found.confirmation), found.reason = confirmed, ""
                others = Changes(self._edits) - found.edits
                found.undoing_mends = not others or (yield from passes(case, others, within=4))
                return
        found.reason = "No set of up to three edits breaks it more often than luck explains."

    def _suspects(self, case: int) -> Plan[Changes]:
        """Take the edit at which the case breaks, and earlier ones until they suffice."""
        suspects, earlier = Changes(), self._edits
        while earlier and len(suspects) < _LARGEST_SET:
            place = yield from first_breaking(case, earlier, suspects)
            suspects, earlier = suspects | {earlier[place]}, earlier[:place]
            if not earlier or not (yield from passes(case, suspects, within=2)):
                break
        return suspects

    def _confirmed(self, case: int, suspects: Changes) -> Plan[tuple[Changes, Confirmation] | None]:
        """Confirm that the set breaks the case, and that each of its edits is needed for that."""
        rate = self._min_pass_rates[case]
        for edit in sorted(suspects):
            confirmation = yield from confirm(case, suspects - {edit}, suspects, min_pass_rate=rate)
            if not confirmation.is_confirmed:
                is_needless = len(suspects) > 1 and confirmation.broken.passed == 0
                return (
                    (yield from self._confirmed(case, suspects - {edit})) if is_needless else None
                )
        return suspects, confirmation
