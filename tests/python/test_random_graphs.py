"""Random graphs compute the same in the real ncnn before and after, whatever is fed and at whatever size."""

import os

import oracle
from harness import FULL, QUICK, assert_idempotent, nnfold, report
from random_graphs import RandomGraph

FIRST_SEED = int(os.environ.get("NNFOLD_FIRST_SEED", 0))
GRAPHS = 10_000 if FULL else 60 if QUICK else 800


def check_graph(seed, folder):
    """Returns the passes that were applied."""
    graph = RandomGraph(seed)
    model, out = graph.save(folder / "model.param"), folder / "out.param"
    result = report("optimize", model, "-o", out, "--seed", seed)
    assert not result["notes"], result["notes"]
    assert oracle.output_names(out) == oracle.output_names(model)
    assert_idempotent(out)

    kept = [blob for blob in oracle.blob_names(out) if blob not in result["new_blobs"]]
    for shapes in filter(None, (graph.larger_shapes(), graph.shapes)):
        inputs = oracle.random_inputs(shapes, seed)
        before = oracle.run(model, inputs, kept)
        oracle.assert_close(before, oracle.run(out, inputs, kept), 1e-4, floor=1)

    # An app may feed any blob whose name survives, but for the tops of a Split, which ncnn overwrites.
    shared = {top for kind, *_, tops in oracle.layer_lines(model) if kind == "Split" for top in tops}
    fed = graph.pick(*(blob for blob in kept if blob not in shared))
    inputs[fed] = before[fed] * 1.25
    oracle.assert_close(oracle.run(model, inputs), oracle.run(out, inputs), 1e-4, floor=1)

    shapes = [f"--shape={blob}={','.join(map(str, shape))}" for blob, shape in graph.shapes.items()]
    if seed % 2:
        nnfold("optimize", model, "-o", out, "--storage", "fp16", *shapes)
    nnfold("verify", model, out, "--seed", seed + 1, *shapes)
    return {rewrite["pass"] for rewrite in result["applied"]}


def test_random_graphs(tmp_path):
    applied = set()
    for seed in range(FIRST_SEED, FIRST_SEED + GRAPHS):
        try:
            applied |= check_graph(seed, tmp_path)
        except AssertionError as error:
            raise AssertionError(f"seed {seed}:\n{(tmp_path / 'model.param').read_text()}") from error
    listed = nnfold("optimize", "--help").stdout.split("Passes:")[1].strip().splitlines()
    assert QUICK or {line.split()[0] for line in listed} - applied <= {"unread-constants"}
