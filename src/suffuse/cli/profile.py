from typing import Annotated

from typer import Option

import suffuse
from suffuse.cli import options, reading
from suffuse.cli.terminal import say


def profile(
    edges: options.Edges,
    *,
    output: options.Output = None,
    plot: Annotated[
        str | None, Option(metavar="FILE", help="Draw both profiles, as .png, .svg or .pdf.")
    ] = None,
    sets: Annotated[str | None, Option(metavar="FILE", help="Write the best sets, as size,node.")] = None,
    effort: Annotated[float, Option(help="Multiplies the number of sweeps.")] = 1.0,
    refine: options.Refine = None,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    graph_options: reading.GraphOptions,
) -> None:
    """Show how well sets of each size can be cut off from the graph.

    Writes size,conductance,ratio.

    Example: suffuse profile edges.csv --plot profile.png
    """
    import polars as pl

    from suffuse.write.charts import check_figure_path, save_figure

    options.prepare_output(output, edges)
    options.prepare_output(sets, edges, output)
    if plot:
        check_figure_path(plot)
    result = suffuse.profile(
        graph_options.read(edges), effort=effort, refine=refine, seed=seed, threads=threads
    )
    say(repr(result))
    options.write(table := result.to_frame(), output)
    if sets:
        members = (pl.DataFrame({"size": size, "node": result.best_set(size)}) for size in table["size"])
        options.write(pl.concat(members), sets)
    if plot:
        save_figure(result.plot(), plot)
        say(f"Drew the profiles in {plot}")
