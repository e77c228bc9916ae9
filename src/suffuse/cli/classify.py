from dataclasses import asdict

import suffuse
from suffuse.cli import options, reading
from suffuse.cli.terminal import say
from suffuse.errors import counted, show_some


def summarise(result: "suffuse.Classification") -> None:
    parameters = "".join(f", {name} {value}" for name, value in result.parameters.items())
    say(f"Method: {result.method}{parameters}")
    if result.trust is not None:
        say(f"Weight of evidence beyond AdaDIF: {result.trust:.0%}")
    if outliers := result.outliers:
        say(f"Not learnt from: {counted(len(outliers), 'label')}, on {show_some(outliers)}")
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
    method_options: options.MethodOptions,
    min_confidence: options.MinConfidence = 0.0,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    graph_options: reading.GraphOptions,
    label_options: reading.LabelOptions,
    source_options: reading.SourceOptions,
) -> None:
    """Label every node from a few labels.

    Writes node,label,confidence,status. With -o FILE.graphml or .gexf, writes the graph with these as attributes.

    Example: suffuse classify edges.csv labels.csv -o out.csv
    """
    from suffuse.io.exports import ANNOTATED_EXTENSIONS
    from suffuse.io.files import extension_of

    options.prepare_output(output, edges, labels, other_extensions=ANNOTATED_EXTENSIONS)
    result = suffuse.classify(
        *label_options.read(edges, labels, graph_options, source_options, seed, threads),
        **asdict(method_options),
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
