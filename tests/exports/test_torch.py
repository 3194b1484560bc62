import pickle

import numpy as np
import pytest

from qkanc.curves import BSpline
from qkanc.curves.basis import basis_matrix
from qkanc.export.torch_layers import full_layer, layers_source
from qkanc.export.torch_module import point_order, torch_source, trained
from tests.exports.models import (
    CASES,
    assert_close,
    case,
    nasty_model,
    nodes_of,
    rows_of,
    spelling_case,
)

torch = pytest.importorskip("torch")


def built(source):
    namespace = {}
    exec(source, namespace)
    return namespace["KAN"]()


@pytest.mark.parametrize("name", CASES)
def test_the_file_and_the_live_module_agree_with_predict(name):
    model, rows = case(name), rows_of(300, 1, wild=True)
    source = torch_source(*trained(model.fitted))
    assert "qkanc." not in source.partition('"""\n')[2]
    for module in built(source), model.to_torch():
        x = module.encode(rows)
        assert_close(module(x).detach(), nodes_of(model, rows))
        if model.classes is None:
            assert_close(module.predict(x), model.predict(rows))
        else:
            assert (model.classes[module.predict(x)] == model.predict(rows)).all()
            assert_close(module.predict_proba(x).detach(), model.predict_proba(rows))


def test_cells_are_read_and_refused_as_predict_does():
    model, rows = spelling_case()
    module = model.to_torch()
    assert_close(module.predict(module.encode(rows)), model.predict(rows))
    for module in case("three classes").to_torch(), case("two outputs").to_torch().float():
        x = module.encode(rows_of(3)).float()
        x[1, 0] = torch.inf
        assert module(x).isnan().all(-1).tolist() == [False, True, False]
        with pytest.raises(ValueError, match="infinite"):
            module.predict(x)


def test_gradients_pass_gradcheck():
    module = case("regression").to_torch()
    x = module.encode(rows_of(3, 2))
    names, values = zip(*module.named_parameters(), strict=True)
    # Steps in `c`, which is tiny, are taken in its own units.
    units = torch.tensor([1, 1, 1e-4, 1, 1, 1])

    def run(moves, *points):
        inputs = torch.cat([x[:, :6] + moves * units, x[:, 6:]], dim=1)
        return torch.func.functional_call(module, dict(zip(names, points, strict=True)), inputs)

    moves = torch.zeros(3, 6, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(run, (moves, *values))


def test_it_trains_in_float32_through_empty_cells_and_keeps_dead_curves_dead():
    model, rows = case("regression"), rows_of(200, 3, wild=True)
    module = model.to_torch().float()
    x, y = module.encode(rows), torch.tensor(rows["y"]).float()
    optimiser, losses = torch.optim.Adam(module.parameters(), 0.02), []
    for _ in range(40):
        optimiser.zero_grad()
        loss = ((module(x)[:, 0] - y) ** 2).mean()
        loss.backward()
        optimiser.step()
        losses.append(loss.item())
    assert losses[-1] < losses[0] / 2
    wiring = model.fitted.network.wiring
    points = torch.nn.utils.parameters_to_vector(module.parameters())[point_order(wiring)]
    assert not points[wiring.points[4]].any()


def test_parameters_map_back_to_the_control_points():
    fitted = (model := case("regression")).fitted.averaged
    flat = torch.nn.utils.parameters_to_vector(model.to_torch().parameters())
    assert flat[point_order(fitted.network.wiring)].tolist() == fitted.points.tolist()


def test_live_modules_are_independent_and_can_be_pickled():
    first, second = case("two outputs"), case("two outputs", seed=1)
    modules = [first.to_torch(), second.to_torch()]
    for model, module in zip([first, second], pickle.loads(pickle.dumps(modules)), strict=True):
        assert_close(module.predict(module.encode(rows_of())), model.predict(rows_of()))
    with pytest.raises(ValueError, match="4 columns"):
        modules[0](torch.zeros(2, 4))


def test_names_stay_text():
    model, rows = nasty_model()
    module = built(torch_source(*trained(model.fitted)))
    assert module.inputs == model.inputs
    assert_close(module.predict_proba(module.encode(rows)).detach(), model.predict_proba(rows))


def test_layers_stand_alone_with_grids():
    rng, curve = np.random.default_rng(0), BSpline(4, 3, "silu")
    points, grid = rng.normal(size=(3, curve.size, 2)), rng.uniform(0.5, 2, (2, 3))
    x = rng.normal(size=(20, 3))
    spline, silu = curve.parts
    wanted = sum(
        np.hstack([basis_matrix(spline, (own - low) * stretch), basis_matrix(silu, own)]) @ each
        for own, low, stretch, each in zip(x.T, *grid, points, strict=True)
    )
    module = built(layers_source([full_layer(curve, points, grid)]))
    assert_close(module(torch.tensor(x)).detach(), wanted)
