"""Lists the conventions' own words. They say nothing of a user, so no guard blanks them.

Without this, a guard on digits or on the word "user" would leave a trace that cannot be read.
"""

import re

_LISTED = """
gen ai llm openinference traceloop langfuse gcp vertex openai pydantic span kind entity
association properties telemetry metadata settings context runtime operation name id ids type
provider system request response model conversation session thread usage token tokens count
details cache cached read write creation input inputs output outputs prompt prompts completion
total finish reason reasons message messages content contents parts part role text instructions
tool tools definitions definition call calls arguments args result results function functions json
schema description parameters value mime modality image audio video file url uri blob data media
reasoning thinking refusal user assistant developer human choice choices index event events
exception error chat generate embeddings embedding execute invoke agent workflow task chain
guardrail evaluator retriever stop length filter time to first chunk ms do stream object embed
server address service invocation strict is all final inference client use max source kwargs
string number integer boolean array null properties items required end turn png jpeg wav
"""
_WORDS = frozenset(_LISTED.split())
_BREAK = re.compile(r"[._\-/]|(?<=[a-z])(?=[A-Z])")
_LONGEST = 120


def is_convention(name: str) -> bool:
    """Say whether a name has only such words and short indexes, as `llm.tools.0.tool` has."""
    if len(name) > _LONGEST or not name[:1].isalpha():
        return False
    words = _BREAK.split(name)
    indexes = [word for word in words if word.lower() not in _WORDS]
    return len(indexes) <= 2 and all(
        word.isdigit() and len(word) <= 3 and f".{word}." in name for word in indexes
    )
