import math
from dataclasses import replace

import pytest
import torch

from hyrs.config import VARIANTS, ModelConfig, Objective
from hyrs.model.head import Head, HeadOutput
from hyrs.model.head.memory import CAPACITY, ClassMemory
from hyrs.training.head.matcher import match
from hyrs.training.head.objective import Assignment, Example, assign, base_loss, head_loss
from hyrs.training.views.roles import Role
from tests.helpers import square

tensor = torch.tensor


def boxes(*xs):
    return tensor([square(x, side=100) for x in xs], dtype=torch.float32).reshape(-1, 4)


def head(variant):
    torch.manual_seed(0)
    return Head(8, 8, ModelConfig(("a", "b")), VARIANTS[variant])


def test_k_is_the_floored_sum_of_the_best_ious():
    # The first object's IoUs are 1, 0.82, 0.67 and 0.43: k is 2. The second's best is 0.11: k is 1.
    matches = match(boxes(20, 0, 40, 10, 580), torch.zeros(5, 2), boxes(0, 500), (900, 900))
    assert matches.tolist() == [-1, 0, -1, 0, 1]


def test_the_class_score_breaks_a_tie():
    assert match(boxes(20, 20), tensor([[-3.0], [3.0]]), boxes(0), (900, 900)).tolist() == [-1, 0]


def test_a_contested_proposal_goes_to_the_cheaper_object():
    assert match(boxes(25), torch.zeros(1, 2), boxes(0, 30), (900, 900)).tolist() == [1]


def test_candidates_are_the_ten_most_promising_free_proposals():
    proposals = boxes(0, 30, 60, *range(200, 1400, 100))
    zeros = torch.zeros(15)
    output = HeadOutput(proposals, torch.zeros(15, 2), -torch.arange(15.0), zeros, zeros)
    assigned = assign(
        output,
        Example({}, (1500, 100), proposals, zeros + 1, boxes(0), tensor([1]), tensor([Role.KNOWN])),
    )
    assert assigned.classes.tolist() == [1] + [-1] * 14
    assert assigned.candidate.nonzero()[:, 0].tolist() == list(range(3, 13))
    assert assigned.background.nonzero()[:, 0].tolist() == [2, 13, 14]  # 1 fits too well to count.


@pytest.mark.parametrize("variant", ["base", "dol", "hul", "full"])
def test_eq_25_on_a_worked_example(variant):
    """A known object with a perfect box, a candidate, and background. Every score is 0.5."""
    radius = tensor([0.75, 0.5, 0.9])
    output = HeadOutput(
        boxes(0, 200, 400), torch.zeros(3, 2), torch.zeros(3), radius[:, None], radius
    )
    foreground, candidate, background = torch.eye(3, dtype=torch.bool)
    assigned = Assignment(
        tensor([0, -1, -1]), foreground, background, candidate, foreground, boxes(0)
    )
    weights = Objective(lambda_obj=3, lambda_hul=7, tau_rho=0.5, tau_known=0.75, beta=10)

    def focal(positives, negatives):  # Weighted 2, and over at least 4 positives.
        return 2 * (0.25 * positives + 0.75 * negatives) * 0.5**2 * math.log(2) / 4

    expected = focal(1, 5) + (3 * math.log(2) if VARIANTS[variant].dol else focal(1, 2))
    expected += 7 * 2 * math.log(2) / 10 if VARIANTS[variant].hul else 0
    assert base_loss(output, assigned, head(variant), weights) == pytest.approx(expected, rel=1e-5)


def test_eq_26_adds_hml_only_in_an_increment():
    maps = {14: torch.randn(1, 8, 8, 40, generator=torch.Generator().manual_seed(0))}
    truth = boxes(0, 200, 400)
    example = Example(
        maps, (560, 112), truth, torch.ones(3), truth, tensor([0, 0, 1]), tensor([Role.KNOWN] * 3)
    )

    def loss(variant, weight, incremental):
        objective = replace(Objective(), lambda_hml=weight)
        return head_loss(head(variant), [example], objective, incremental).item()

    base = loss("full", 1, False)
    assert loss("no-hml", 1, True) == base
    assert loss("full", 1, True) > base
    assert loss("full", 3, True) - base == pytest.approx(
        3 * (loss("full", 1, True) - base), rel=1e-4
    )


def test_an_image_with_no_labels_has_a_finite_loss():
    nothing = torch.zeros(0, dtype=torch.long)
    example = Example(
        {14: torch.ones(1, 8, 8, 8)}, (112, 112), boxes(0), torch.ones(1), boxes(), nothing, nothing
    )
    assert head_loss(head("full"), [example], Objective(), True).isfinite()


def test_the_memory_is_first_in_first_out_within_each_class():
    memory = ClassMemory(2, 1)
    memory.push(tensor([[-1.0]]), tensor([1]))
    for value in range(CAPACITY + 5):
        memory.push(tensor([[float(value)]]), tensor([0]))
    stored, classes = memory.contents()
    assert sorted(stored[classes == 0, 0].tolist()) == list(range(5, CAPACITY + 5))
    assert stored[classes == 1].tolist() == [[-1]]


def test_mahalanobis_distance_is_in_standard_deviations():
    memory = ClassMemory(2, 1)
    memory.push(tensor([[-2.0], [2.0], [18.0], [22.0]]), tensor([0, 0, 1, 1]))
    assert memory.mahalanobis(tensor([[6.0], [18.0]])).tolist() == pytest.approx([3, 1], rel=0.01)
