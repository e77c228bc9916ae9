from typing import Annotated

from typer import Option

import suffuse
from suffuse.cli import options
from suffuse.cli.terminal import say


def summarise(result: "suffuse.Classification") -> None:
    parameters = "".join(f", {name} {value}" for name, value in result.parameters.items())
    say(f"Method: {result.method}{parameters}")
    if (estimate := result.estimate) is None:
        say("No label could be held out, so confidences are uncalibrated shares of the scores.")
    else:
        say(
            f"Cross-validated {'micro-F1' if result.multi_label else 'accuracy'}: {estimate.accuracy:.1%} on "
            f"{estimate.n_held_out:,} held-out nodes; guessing the commonest class: {estimate.baseline:.1%}"
        )


def classify(
    edges: options.Edges,
    labels: options.LabelPath = None,
    *,
    output: options.Output = None,
    method: Annotated[str, Option(help="adadif, ppr, heat or harmonic.")] = "adadif",
    steps: Annotated[
        int | None, Option(help="The walk's length.  [adadif: 20, or 10 if multi-label]")
    ] = None,
    smoothness: Annotated[
        float | None, Option(help="More favours longer walks.  [adadif: 15, or 5 if multi-label]")
    ] = None,
    mode: Annotated[
        str | None, Option(help="adadif's step weights: simplex (default), dictionary or unconstrained.")
    ] = None,
    ridge: Annotated[float | None, Option(help="Evens out the step weights.  [unconstrained: 0.001]")] = None,
    damping: Annotated[float | None, Option(help="The chance of walking on.  [ppr: 0.98]")] = None,
    time: Annotated[float | None, Option(help="The mean walk length.  [heat: 5]")] = None,
    tune: options.Tune = False,
    min_confidence: options.MinConfidence = 0.0,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    graph_options: options.GraphOptions,
    label_options: options.LabelOptions,
) -> None:
    """Label every node from a few labels.

    Writes node,label,confidence,status. With -o FILE.graphml or .gexf, writes the graph with these as attributes.

    Example: suffuse classify edges.csv labels.csv -o out.csv
    """
    from suffuse.io.exports import ANNOTATED_EXTENSIONS
    from suffuse.io.files import extension_of

    options.prepare_output(output, edges, labels, other_extensions=ANNOTATED_EXTENSIONS)
    result = suffuse.classify(
        *label_options.read(edges, labels, graph_options),
        method=method,
        steps=steps,
        smoothness=smoothness,
        mode=mode,
        ridge=ridge,
        damping=damping,
        time=time,
        tune=tune,
        min_confidence=min_confidence,
        seed=seed,
        threads=threads,
    )
    summarise(result)
    if output is not None and extension_of(output) in ANNOTATED_EXTENSIONS:
        result.write_graph(output)
        say(f"Wrote the graph with its predictions to {output}")
        return
    table = result.to_frame()
    counts = table["status"].value_counts().sort("status").rows()
    say(
        f"{'Labels' if result.multi_label else 'Nodes'}: {', '.join(f'{count:,} {status}' for status, count in counts)}"
    )
    options.write(table, output)
