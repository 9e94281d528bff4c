"""A policy for `Numeric` that scores every choice with the same weights, wherever it is in the menu."""

import gymnasium as gym
import torch
from sb3_contrib.common.maskable.policies import MaskableMultiInputActorCriticPolicy
from stable_baselines3.common.torch_layers import BaseFeaturesExtractor
from torch import nn

HIDDEN = 64
SHARED_WORDS = [2, 3]  # the columns for words that a choice, or its record, shares with the request


class Scorer(BaseFeaturesExtractor):
    """Gives a score for each choice, and then the state's value.

    Args:
        lean: The first weight of the words that a choice shares with the request. At 0, all start equal.
    """

    def __init__(self, space: gym.spaces.Dict, lean: float = 0) -> None:
        (slots,), (state,) = space["mask"].shape, space["state"].shape
        super().__init__(space, slots + 1)
        width = space["choices"].shape[0] // slots
        self.choice, self.context = nn.Linear(width, HIDDEN), nn.Linear(state, HIDDEN)
        self.score, self.direct = nn.Linear(HIDDEN, 1), nn.Linear(width, 1)
        self.value = nn.Sequential(nn.Linear(state + width, HIDDEN), nn.ReLU(), nn.Linear(HIDDEN, 1))
        for layer in (self.score, self.direct, self.value[-1]):
            nn.init.zeros_(layer.weight)
            nn.init.zeros_(layer.bias)
        self.direct.weight.data[0, SHARED_WORDS] = lean

    def forward(self, obs: dict[str, torch.Tensor]) -> torch.Tensor:
        mask, state = obs["mask"], obs["state"]
        table = obs["choices"].view(*mask.shape, -1)
        sample, slot = mask.nonzero(as_tuple=True)  # most rows are padding
        rows = table[sample, slot]
        hidden = torch.relu(self.choice(rows) + self.context(state)[sample])
        scores = torch.zeros_like(mask).index_put(
            (sample, slot), (self.score(hidden) + self.direct(rows))[:, 0]
        )
        menu = table.sum(1) / mask.sum(1, keepdim=True)
        return torch.cat([scores, self.value(torch.cat([state, menu], 1))], 1)


class Columns(nn.Module):
    def __init__(self, columns: slice) -> None:
        super().__init__()
        self.columns = columns

    def forward(self, features: torch.Tensor) -> torch.Tensor:
        return features[:, self.columns]


class ChoicePolicy(MaskableMultiInputActorCriticPolicy):
    """`Scorer` is the whole network, so the usual heads only pick out its columns."""

    def __init__(self, observation_space, action_space, lr_schedule, **options) -> None:
        options |= {"features_extractor_class": Scorer, "net_arch": [], "ortho_init": False}
        super().__init__(observation_space, action_space, lr_schedule, **options)
        self.action_net, self.value_net = Columns(slice(-1)), Columns(slice(-1, None))
        self.optimizer = self.optimizer_class(self.parameters(), lr=lr_schedule(1), **self.optimizer_kwargs)
