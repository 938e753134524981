import asyncio
import re
from pathlib import Path
from typing import get_args

from openai.resources.chat.completions import Completions
from openai.types import ChatModel

from engine.environment import Endpoint
from engine.model.prices import rates_for

ROOT = Path(__file__).parents[3]
NAMED_IN = ("README.md", "assistants/demo/greenroom.yaml", "client/greenroom/cli/init.py")


def test_the_one_default_model_is_current_and_has_a_price():
    texts = ((ROOT / path).read_text("utf-8") for path in NAMED_IN)
    [model] = {name for text in texts for name in re.findall(r"gpt-[\w.-]+\w", text)}
    # The SDK's documentation of `model` quotes each name that has a date for its shutdown.
    documented = Path(Completions.create.__wrapped__.__code__.co_filename).read_text("utf-8")

    assert model in get_args(ChatModel)
    assert "Announced shutdown date" in documented
    assert f'"{model}"' not in documented
    assert asyncio.run(rates_for(Endpoint("main", "https://api.openai.com/v1", {}), model))
