"""Tell two spirals apart with DistributedDataParallel, with a checkpoint after each epoch."""

import argparse
import time

import torch
import torch.distributed as dist
from torch import nn
from torch.nn.parallel import DistributedDataParallel

from sweeplet import trial


def spirals(count: int, seed: int) -> tuple[torch.Tensor, torch.Tensor]:
    torch.manual_seed(seed)
    label, radius = torch.randint(2, (count,)), 0.3 + 2.7 * torch.rand(count)
    angle = 2.5 * radius + torch.pi * label + 0.3 * torch.randn(count)
    return torch.column_stack([radius * angle.cos(), radius * angle.sin()]), label


def main() -> None:
    parser = argparse.ArgumentParser()
    parser.add_argument("--lr", type=float, default=0.1)
    parser.add_argument("--hidden", type=int, default=32)
    parser.add_argument("--pause", type=float, default=0)
    parser.add_argument("--epochs", type=int, default=12)
    args = parser.parse_args()

    dist.init_process_group("gloo")
    rank, ranks = dist.get_rank(), dist.get_world_size()
    (x, y), (x_val, y_val) = spirals(2000, seed=0), spirals(500, seed=1)
    torch.manual_seed(trial.seed())
    model = nn.Sequential(nn.Linear(2, args.hidden), nn.Tanh(), nn.Linear(args.hidden, 2))
    optimizer = torch.optim.SGD(model.parameters(), lr=args.lr, momentum=0.9)

    done = 0
    if saved := trial.restore():
        print(f"Resuming with {saved.step} epochs done")
        done, state = saved.step, torch.load(saved.path / "state.pt")
        model.load_state_dict(state["model"])
        optimizer.load_state_dict(state["optimizer"])
    parallel = DistributedDataParallel(model)

    for epoch in range(done + 1, args.epochs + 1):
        # Seeded by the epoch, so that a resumed run shuffles as an undisturbed one does.
        torch.manual_seed(trial.seed() + epoch)
        for batch in torch.randperm(len(y)).split(100):
            share = batch[rank::ranks]
            optimizer.zero_grad()
            nn.functional.cross_entropy(parallel(x[share]), y[share]).backward()
            optimizer.step()
        time.sleep(args.pause)

        # Every rank holds the same weights, so one speaks for all.
        if rank == 0:
            trial.report(epoch, val_loss=nn.functional.cross_entropy(model(x_val), y_val))
            with trial.save(epoch) as folder:
                state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
                torch.save(state, folder / "state.pt")
    dist.destroy_process_group()


if __name__ == "__main__":
    main()
