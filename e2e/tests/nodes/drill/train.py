"""One rank of the drill's training run, under torchrun. `workload.rs` describes the files in /drill."""

import os
import shutil
import signal
import sys
import threading
import time
from datetime import timedelta
from pathlib import Path

import torch
import torch.distributed as dist

SHARED: Path = Path("/drill")
CHECKPOINT: Path = SHARED / "checkpoint"
ATTEMPT: int = int(os.environ.get("JOBSET_ATTEMPT", os.environ["ATTEMPT"]))
RANK: int = int(os.environ["RANK"])


def log(event: str, step: int, model: torch.nn.Linear) -> None:
    uptime = Path("/proc/uptime").read_text().split()[0]
    with (SHARED / "log").open("a") as file:
        file.write(f"{uptime} {ATTEMPT} {RANK} {event} {step} {model.weight.sum().item().hex()}\n")


def save(step: int, model: torch.nn.Linear) -> None:
    draft = SHARED / f"checkpoint-{ATTEMPT}-{RANK}"
    torch.save({"step": step, "model": model.state_dict()}, draft)
    draft.replace(CHECKPOINT)
    log("saved", step, model)


def order() -> str:
    return (SHARED / "order").read_text() if ATTEMPT == 0 else ""


def obey() -> None:
    match order():
        case "crash":
            os._exit(1)
        case "exit-42":
            sys.exit(42)
        case "fill-disk" if not Path("/scratch/full").exists():
            Path("/scratch/full").write_bytes(bytes(shutil.disk_usage("/scratch").free - (6 << 20)))


def learn(model: torch.nn.Linear) -> None:
    inputs = torch.randn(32, 8)
    model.zero_grad()
    torch.nn.functional.mse_loss(model(inputs), inputs.sum(dim=1, keepdim=True)).backward()
    with torch.no_grad():
        for parameter in model.parameters():
            dist.all_reduce(parameter.grad)
            parameter -= 0.001 * parameter.grad


def main() -> None:
    told_to_stop = threading.Event()
    if RANK == 1:
        signal.signal(signal.SIGTERM, lambda *_: told_to_stop.set())
    dist.init_process_group("gloo", timeout=timedelta(minutes=5))
    # The ranks start at their own pace. Once they have met, one that is silent for 30 s is taken for dead.
    dist.distributed_c10d._set_pg_timeout(timedelta(seconds=30))

    torch.manual_seed(0)
    model, step = torch.nn.Linear(8, 1), 0
    if CHECKPOINT.exists():
        saved = torch.load(CHECKPOINT)
        model.load_state_dict(saved["model"])
        step = saved["step"]
    log("resumed", step, model)

    while not told_to_stop.is_set():
        if RANK == 1:
            obey()
        torch.manual_seed(3 * step + RANK)
        try:
            learn(model)
        except RuntimeError:
            if order() == "crash":
                time.sleep(3)
            raise
        step += 1
        if RANK == 0:
            log("stepped", step, model)
            if step % 5 == 0:
                save(step, model)
        time.sleep(0.3)

    # The peers crash as soon as this rank leaves, long before it has ended.
    dist.destroy_process_group()
    time.sleep(8)
    save(step, model)


if __name__ == "__main__":
    main()
