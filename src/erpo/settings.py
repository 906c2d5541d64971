"""Every setting of every command. Flags beat the `config` file, which beats the preset."""

import math
from datetime import date
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from cyclopts import Parameter
from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator

from erpo.errors import InputError, did_you_mean
from erpo.sampling.endpoint_address import base_url

MethodName = Literal["replay", "erpo", "grpo-pcr", "nsr-pcr", "grpo-public"]

PROBE_TEMPERATURE = 1.0
# A run may be someone else's: it must not choose what is executed, or where anything is sent.
NEVER_RESUMED = frozenset({"python", "endpoint", "trackers", "config"})
SOURCES_OF_PROGRAMS = frozenset({"model", "samples"})
_OF_REPLAY = frozenset({"openings", "winners", "anchor_weight", "slack"})
_OF_ERPO = frozenset({"masked_share", "entropy_ceiling", "ceiling_weight"})
_OF_POLICY_GRADIENTS = frozenset({"clip", "updates_per_step"})
PAPER: dict[str, Any] = {
    "method": "erpo",
    "lora_rank": 0,
    "learning_rate": 5e-7,
    "warmup_steps": 20,
    "steps": 150,
    "problems_per_step": 16,
    "max_prompt_tokens": 2048,
    "max_tokens": 8192,
    "begin_reply": False,
    "probe_writing": "one-at-a-time",
    "hide_later_outputs": True,
    "exact_judge": True,
    "selector": "pcr",
}


class Settings(BaseModel):
    """Which problems, and which model."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        allow_inf_nan=False,
        use_attribute_docstrings=True,
        defer_build=True,
    )

    model: str | None = None
    """A hub name, a folder or a run directory; with --endpoint, the server's name for it."""
    limit: int | None = Field(None, ge=1)
    """Use only the first problems."""
    tasks: Path | None = None
    """A file of task ids, one a line: use only those."""
    since: date | None = None
    """Use only contests from this day on."""
    until: date | None = None
    """Use only contests up to this day."""
    seed: int = 0
    """The same seed gives the same run on the same machine."""
    config: Path | None = None
    """A TOML file of settings."""
    preset: Literal["paper"] | None = None
    """Start from the paper's settings."""
    device: Literal["auto", "cpu", "cuda"] = "auto"
    """Where a local model runs."""
    precision: Literal["auto", "bfloat16", "float32"] = "auto"
    """By default bfloat16 where the processor has instructions for it."""
    sampler: Literal["auto", "local", "vllm"] = "auto"
    """What samples from a local model: by default vLLM on CUDA if it is installed."""
    max_prompt_tokens: int | None = Field(None, ge=1)
    """Skip longer prompts. By default, those that do not fit the model."""

    @classmethod
    def resolve(cls, given: dict[str, Any], stored: dict[str, Any] | None = None) -> Self:
        """What is not given comes from `stored`, the settings of a run that is being resumed."""
        config = given.get("config")
        from_file = _read_toml(Path(config)) if config else {}
        for origin, names in ((f"{config}: ", from_file), ("", given)):
            for name in names.keys() - cls.model_fields.keys():
                raise InputError(
                    f"{origin}Unknown setting '{name}'.{did_you_mean(name, cls.model_fields)}"
                )
        chosen = from_file | given
        if isinstance(chosen.get("model"), Path):
            chosen["model"] = str(chosen["model"])
        preset = PAPER if chosen.get("preset") == "paper" else {}
        kept = {k: v for k, v in (stored or {}).items() if k not in NEVER_RESUMED}
        if chosen.keys() & SOURCES_OF_PROGRAMS:
            kept = {k: v for k, v in kept.items() if k not in SOURCES_OF_PROGRAMS}
        base = preset | kept if kept.get("preset") else kept | preset
        try:
            return cls(**{k: v for k, v in base.items() if k in cls.model_fields} | chosen)
        except ValidationError as error:
            raise InputError(_describe_invalid(error, None if not from_file else config)) from None


class EndpointSettings(Settings):
    endpoint: str | None = None
    """The URL of an OpenAI-compatible server, such as http://localhost:8000/v1."""
    concurrency: int = Field(8, ge=1, le=1024)
    """Requests in flight to the endpoint."""

    @field_validator("endpoint")
    @classmethod
    def _without_secrets(cls, url: str | None) -> str | None:
        return url and base_url(url)


class ProbeWritingSettings(Settings):
    probe_count: int = Field(10, ge=0, le=1000)
    """Inputs that the model writes for each problem."""
    probe_writing: Literal["together", "one-at-a-time"] = "together"
    """The paper has the model think about each probe in turn, which is much slower."""

    @property
    def probe_decoding(self) -> tuple[float, int | None]:
        """Temperature and longest reply. Where a command writes programs, its flags are theirs."""
        return PROBE_TEMPERATURE, None


class ProgramSettings(Settings):
    """How programs are sampled and run."""

    n: Annotated[int | None, Parameter(name="-n")] = Field(None, ge=1, le=100_000)
    """Programs a problem: 16 from a model, and all that a samples file has."""
    probes: Path | None = None
    """A probes file."""
    temperature: float = Field(0.8, ge=0, le=10)
    """0 takes the likeliest token."""
    top_p: float = Field(0.8, gt=0, le=1)
    """Draw from the likeliest tokens that hold this much probability."""
    top_k: int = Field(20, ge=0)
    """Draw from this many tokens; 0 for all."""
    max_tokens: int | None = Field(None, ge=1)
    """The longest reply: 384 for a local model under 1B parameters, otherwise 2048."""
    begin_reply: bool = True
    """Begin a local model's reply with code, rather than letting it explain first."""
    python: str | None = None
    """The interpreter that runs programs."""
    workers: int | None = Field(None, ge=1, le=1024)
    """Programs run at once; by default one a core."""
    time_limit: float | None = Field(None, gt=0)
    """CPU seconds a test; by default the benchmark's own limit."""
    memory_mb: int | None = Field(None, ge=64)
    """The memory limit of a program."""
    exact_judge: bool = False
    """Take no shortcut that could change a score."""


class ProbeSettings(ProbeWritingSettings, EndpointSettings):
    temperature: float = Field(PROBE_TEMPERATURE, ge=0, le=10)
    """Higher gives more varied probes."""
    max_tokens: int | None = Field(None, ge=1)
    """The longest reply. By default it suits how the model is asked."""

    @property
    def probe_decoding(self) -> tuple[float, int | None]:
        return self.temperature, self.max_tokens


class EvalSettings(ProgramSettings, EndpointSettings):
    samples: Path | None = None
    """Judge these programs rather than a model's."""


class SolveSettings(ProgramSettings, ProbeWritingSettings, EndpointSettings):
    samples: Path | None = None
    """Pick among these programs. A --model then writes only inputs."""
    selector: Literal["default", "pcr", "codet", "reward-model"] = "default"
    """The rule that picks. Public examples count first in all of them."""
    reward_model: str | None = None
    """The sequence-classification model of --selector reward-model."""
    fit_probes: bool = True
    """Drop probes that do not fit the problem's format, types or constraints."""
    mutations: bool = True
    """Add boundary values and mutations of the probes."""
    telling_probes: bool = True
    """Keep the probes that tell programs apart."""
    large_inputs: bool = True
    """Have the model write generators of large inputs, which expose slow programs."""


class AdaptSettings(ProgramSettings, ProbeWritingSettings):
    temperature: float = Field(0.8, gt=0, le=10)
    """For training and evaluation alike."""
    method: Annotated[MethodName, Parameter(show_default=False)] = "erpo"
    """By default replay for a model under 1B parameters, and otherwise the paper's erpo."""
    steps: int = Field(12, ge=1)
    """Rounds of sampling and updating. The default grows to reach every problem."""
    problems_per_step: int = Field(12, ge=1)
    """Problems sampled in a step; with replay, all that are unsettled."""
    group_size: int = Field(16, ge=2)
    """Programs sampled for a problem in a step."""
    updates_per_step: int = Field(4, ge=1)
    """Optimiser updates among which a step's problems are divided."""
    lora_rank: int = Field(16, ge=0)
    """The adapter's rank; 0 trains all weights."""
    learning_rate: float | None = Field(None, gt=0)
    """By default 2e-5 with an adapter and 5e-7 without; with replay, 6e-4 and 1e-5."""
    warmup_steps: int = Field(0, ge=0)
    """Steps over which the learning rate rises."""
    weight_decay: float = Field(0.01, ge=0)
    """AdamW's."""
    gradient_clip: float = Field(1.0, gt=0)
    """The largest gradient norm."""
    clip: float = Field(0.2, gt=0, lt=1)
    """PPO's clip range."""
    kl_weight: float = Field(0.001, ge=0)
    """The pull towards the starting model; with replay, which has anchors, 0."""
    masked_share: float = Field(0.5, ge=0, lt=1)
    """The share of each group, from the best down, that ERPO masks."""
    entropy_ceiling: float = Field(0.5, ge=0)
    """In nats."""
    ceiling_weight: float = Field(0.5, ge=0)
    """0 turns the ceiling off."""
    openings: bool = True
    """In replay's search, begin functions for the model in several ways."""
    winners: int = Field(4, ge=1)
    """The most programs that replay teaches for a problem."""
    anchor_weight: float = Field(0.25, ge=0)
    """How firmly replay holds the model as it was, apart from the winners."""
    slack: bool = True
    """Have replay leave each token of a winner less than certain, by less than top-p cuts off."""
    hide_later_outputs: bool = False
    """Remove example outputs after the first from training prompts, as the paper does."""
    parallel: Literal["auto", "ddp", "fsdp"] = "auto"
    """With several processes. By default fsdp when all weights are trained, and otherwise ddp."""
    offload: bool | None = None
    """Keep optimiser state and starting weights in host memory. By default, if the GPU needs it."""
    trackers: Annotated[tuple[Literal["tensorboard", "wandb"], ...], Parameter(negative=())] = ()
    """Also log each step's metrics there."""

    def for_method(self, method: MethodName, problems: int) -> Self:
        """With that method, and its own defaults for the settings that were not given."""
        rate = 6e-4 if self.lora_rank else 1e-5
        replay = {"problems_per_step": problems, "learning_rate": rate, "kl_weight": 0.0}
        one_pass = math.ceil(problems / self.problems_per_step)
        own = replay if method == "replay" else {"steps": max(self.steps, one_pass)}
        unset = {name: value for name, value in own.items() if name not in self.model_fields_set}
        return self.model_copy(update=unset | {"method": method})

    @property
    def peak_learning_rate(self) -> float:
        return self.learning_rate or (2e-5 if self.lora_rank else float(PAPER["learning_rate"]))

    def learning_rate_at(self, step: int) -> float:
        return self.peak_learning_rate * min(1, step / max(self.warmup_steps, 1))


def flag_of(setting: str) -> str:
    return f"--{setting.replace('_', '-')}"


def unused_by(method: str | None) -> frozenset[str]:
    """The settings of training that belong to other methods alone."""
    if method == "replay":
        return _OF_ERPO | _OF_POLICY_GRADIENTS
    return _OF_REPLAY if method == "erpo" else _OF_REPLAY | _OF_ERPO


def _describe_invalid(error: ValidationError, config: object = None) -> str:
    first = error.errors()[0]
    origin = f" (from the flags or {config})" if config else ""
    return f"The setting {first['loc'][0]} = {first['input']!r}{origin} is wrong: {first['msg']}."


def _read_toml(path: Path) -> dict[str, Any]:
    from erpo.problems.files import read_toml
    from erpo.problems.record import field_name

    return {field_name(name): value for name, value in read_toml(path).items()}
