"""What a box is to training. Each box has a role, and only a KNOWN one has a class."""

from enum import IntEnum

import torch
from torch import Tensor

NO_CLASS = -1  # In the class column, for every other role.


class Role(IntEnum):
    """Replay files store these numbers."""

    KNOWN = 0  # An object of one of the model's classes.
    OBJECT = 1  # An object of no class, such as a pasted shape.
    FOUND = 2  # An object of no class that the model found by itself.
    LIKELY = 3  # Perhaps an object, but of no known class.
    IGNORED = 4  # An area that is neither an object nor background.
    REJECTED = 5  # Not an object, says the user.
    BACKGROUND = 6  # A proposal that lies on no label.


def among(roles: Tensor, *wanted: Role) -> Tensor:
    return torch.isin(roles, roles.new_tensor(wanted))
