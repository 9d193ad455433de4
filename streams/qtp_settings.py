"""What the environment says about query tightening. The defaults are the paper's."""

from typing import Annotated

from msgspec import Meta, Struct

from trodden.models.tightening.mdp import Rewards, Thresholds
from trodden.streams.settings import from_environment


class QtpSettings(Struct, frozen=True, rename=lambda field: f"TRODDEN_QTP_{field.upper()}"):
    small: Annotated[int, Meta(ge=1)] = Thresholds().small
    large: int = Thresholds().large
    cost: Annotated[float, Meta(ge=-1000, le=0)] = Rewards().cost
    goal: Annotated[float, Meta(gt=0, le=1000)] = Rewards().goal
    gamma: Annotated[float, Meta(gt=0, lt=1)] = Rewards().gamma
    exploration: Annotated[float, Meta(ge=0, le=0.5)] = 0.05
    interval: Annotated[float, Meta(ge=1)] = 60

    def __post_init__(self) -> None:
        if self.large < self.small:
            raise ValueError("TRODDEN_QTP_LARGE")

    @property
    def thresholds(self) -> Thresholds:
        return Thresholds(self.small, self.large)

    @property
    def rewards(self) -> Rewards:
        return Rewards(self.cost, self.goal, self.gamma)


_FORMS = {
    "TRODDEN_QTP_SMALL": "a whole number from 1 up",
    "TRODDEN_QTP_LARGE": "a whole number, no less than TRODDEN_QTP_SMALL",
    "TRODDEN_QTP_COST": "a number from -1000 to 0",
    "TRODDEN_QTP_GOAL": "a number above 0, up to 1000",
    "TRODDEN_QTP_GAMMA": "a number between 0 and 1",
    "TRODDEN_QTP_EXPLORATION": "a share from 0 to 0.5",
    "TRODDEN_QTP_INTERVAL": "a number of seconds from 1 up",
}


def read_qtp_settings() -> QtpSettings:
    return from_environment(QtpSettings, _FORMS)
