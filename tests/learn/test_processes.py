"""Training on two processes. Run as a script, this file is one of them."""

import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest
import torch
from torch.optim.optimizer import register_optimizer_step_pre_hook

from nocam.learn import trainer
from nocam.learn.diffusionposer.recipe import DiffusionPoserRecipe
from nocam.runtime.model import load_model


class Staged(DiffusionPoserRecipe):
    """With a weight that no loss reaches, as recipes that train in stages have."""

    def network(self):
        network = super().network()
        network.later = torch.nn.Parameter(torch.zeros(1))
        return network


RECIPE = Staged(frames=5, width=16, layers=1, heads=2, feedforward=16, batch_size=3)


def work(folder, rank):
    torch.distributed.init_process_group("gloo", (folder / "meeting").as_uri(), rank=rank, world_size=2)
    trainer._has_fast_bfloat16 = lambda: False
    data, batches, gradients = RECIPE.data([folder / "walk.npz"]), [], []
    draw = data.sample

    def sample(rng):
        batches.append({name: torch.tensor(array) for name, array in draw(rng).items()})
        return batches[-1]

    def record(optimiser, *_):
        weights = [weight for group in optimiser.param_groups for weight in group["params"]]
        gradients.append([weight.grad.clone() for weight in weights if weight.grad is not None])

    data.sample = sample
    register_optimizer_step_pre_hook(record)
    model = trainer.train(RECIPE, [], folder / "run", trainer.Budget(steps=3), data=data)
    torch.save((batches[0], gradients[0], model.exists()), folder / f"{rank}.pt")


@pytest.mark.skipif(not torch.distributed.is_gloo_available(), reason="this PyTorch runs one process only")
def test_two_processes_give_the_gradients_of_one(walk, tmp_path):
    walk.save(tmp_path / "walk.npz")
    loopback = next(name for _, name in socket.if_nameindex() if name.startswith("lo"))
    shared = {**os.environ, "WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2", "GLOO_SOCKET_IFNAME": loopback}
    shared |= {"OMP_NUM_THREADS": "1", "CUDA_VISIBLE_DEVICES": ""}
    workers = [
        subprocess.Popen([sys.executable, __file__, tmp_path], env={**shared, "RANK": rank, "LOCAL_RANK": rank})
        for rank in "01"
    ]
    try:
        assert [worker.wait(600) for worker in workers] == [0, 0]
    finally:
        for worker in workers:
            worker.kill()
    batches, gradients, found_model = zip(*(torch.load(tmp_path / f"{rank}.pt") for rank in "01"), strict=True)
    assert not torch.equal(batches[0]["clean"], batches[1]["clean"])

    torch.manual_seed(0)
    network = RECIPE.network()
    whole = {name: torch.cat([batch[name] for batch in batches]) for name in batches[0]}
    sum(network(whole, 0.0).values()).backward()
    torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
    matrices_first = sorted(network.parameters(), key=lambda weight: weight.ndim == 1)
    expected = [weight.grad for weight in matrices_first if weight.grad is not None]
    torch.testing.assert_close(list(gradients), [expected, expected], rtol=1e-3, atol=1e-6)
    assert all(found_model) and load_model(tmp_path / "run", RECIPE.kind).description["training"]["validation"]


if __name__ == "__main__":
    work(Path(sys.argv[1]), int(os.environ["RANK"]))
