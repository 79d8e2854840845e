"""One of two processes of DistributedDataParallel. Nothing here imports tenfuse."""

import copy
import sys

import torch
import torch.distributed

rank, store = int(sys.argv[1]), sys.argv[2]
torch.distributed.init_process_group("gloo", f"file://{store}", rank=rank, world_size=2)
torch.set_num_threads(2)
torch.manual_seed(0)
model = torch.nn.Sequential(torch.nn.Linear(64, 300), torch.nn.Tanh(), torch.nn.Linear(300, 3))
alone = copy.deepcopy(model)
together = torch.compile(torch.nn.parallel.DistributedDataParallel(model), backend="tenfuse")
batches = torch.randn(3, 2, 500, 64)
for runner, data in ((together, batches[:, rank]), (alone, batches)):
    optimizer = torch.optim.SGD(runner.parameters(), lr=0.1)
    for batch in data:
        optimizer.zero_grad()
        runner(batch).square().mean().backward()
        optimizer.step()
torch.testing.assert_close(model.state_dict(), alone.state_dict())
assert not sys.modules["tenfuse.torch_backend"].left_to_pytorch()
torch.distributed.destroy_process_group()
