"""A transformers sequence-classification model that scores a program for a statement."""

import math
from collections.abc import Sequence
from typing import Any

import torch
import transformers
from transformers import AutoConfig, AutoModelForSequenceClassification, AutoTokenizer

from erpo.errors import ErpoError, InputError
from erpo.problems.problem import Problem
from erpo.sampling.local import hardware
from erpo.sampling.local.loading import WITHOUT_CODE, loading
from erpo.sampling.prompts import CLOSING_FENCE, OPENING_FENCE


def require_classifier(name: str) -> None:
    """transformers would give any other model a random head, and so random scores."""
    with loading(name, "reward model"):
        kinds = AutoConfig.from_pretrained(name, trust_remote_code=False).architectures
    if kinds and not any(kind.endswith("ForSequenceClassification") for kind in kinds):
        raise InputError(
            f"The reward model '{name}' is a {kinds[0]}, not a sequence-classification model."
        )


class RewardModel:
    def __init__(self, name: str, *, precision: str = "auto", device: str = "auto") -> None:
        self._device = hardware.choose_device(device)
        halved = precision == "bfloat16" or (
            precision == "auto" and hardware.has_fast_bfloat16(self._device)
        )
        transformers.logging.disable_progress_bar()
        with loading(name, "reward model"):
            self._tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False)
            network, found = AutoModelForSequenceClassification.from_pretrained(
                name,
                dtype=torch.bfloat16 if halved else torch.float32,
                output_loading_info=True,
                **WITHOUT_CODE,
            )
        if missing := found["missing_keys"]:
            raise InputError(f"The reward model '{name}' has no weights for {min(missing)}.")
        self._network = network.to(self._device).eval()
        positions = getattr(network.config.get_text_config(), "max_position_embeddings", None)
        self._longest = min(positions or math.inf, self._tokenizer.model_max_length)

    def scores(self, problem: Problem, programs: Sequence[str | None]) -> list[float | None]:
        """None for no program, and for one that does not fit: half a program is not judged."""
        found = {code: self._score(problem, code) for code in dict.fromkeys(programs) if code}
        return [found.get(program or "") for program in programs]

    @torch.inference_mode()
    def _score(self, problem: Problem, program: str) -> float | None:
        inputs = self._encode(problem.prompt.strip(), program.rstrip())
        if inputs["input_ids"].shape[1] > self._longest:
            return None
        logits = self._network(**inputs.to(self._device)).logits[0].float()
        # Of several labels, the last is by convention the best.
        score = float(logits[0] if len(logits) == 1 else logits.log_softmax(-1)[-1])
        if not math.isfinite(score):
            raise ErpoError(f"The reward model scored a program of {problem.task_id} as {score}.")
        return score

    def _encode(self, statement: str, program: str) -> Any:
        tokenizer = self._tokenizer
        if not tokenizer.chat_template:
            return tokenizer(statement, program, return_tensors="pt", verbose=False)
        turns = [
            {"role": "user", "content": statement},
            {"role": "assistant", "content": f"{OPENING_FENCE}{program}{CLOSING_FENCE}"},
        ]
        text = tokenizer.apply_chat_template(turns, tokenize=False)
        return tokenizer(text, add_special_tokens=False, return_tensors="pt", verbose=False)
