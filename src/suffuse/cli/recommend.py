from dataclasses import asdict, dataclass
from typing import Annotated

from typer import Argument, Option

import suffuse
from suffuse.cli import options
from suffuse.cli.reading import TextFlags, column_option
from suffuse.cli.terminal import say
from suffuse.errors import InputError, counted


@dataclass(frozen=True)
class InteractionFlags(TextFlags):
    user_column: Annotated[str | None, column_option("users")] = None
    item_column: Annotated[str | None, column_option("items")] = None
    rating_column: Annotated[str | None, column_option("ratings")] = None
    min_rating: Annotated[float | None, Option(help="Learn only from rows rated at least this.")] = None
    time: Annotated[str | None, column_option("times, so that --evaluate hides each user's newest item")] = (
        None
    )

    def read(self, path: str) -> "suffuse.Interactions":
        data = suffuse.read_interactions(path, **asdict(self))
        sizes = (
            counted(len(data.user_rows), "row"),
            counted(len(data.users), "user"),
            counted(len(data.items), "item"),
        )
        say(f"{path}: {', '.join(sizes)} ({'; '.join(data.notes)})")
        return data


@dataclass(frozen=True)
class RecommenderFlags:
    item_model: Annotated[str, options.choice("regression cosine", "How items draw on each other.")] = (
        "regression"
    )
    mode: Annotated[
        str,
        options.choice("auto shared free dictionary", "The step weights; the last two are each user's own."),
    ] = "auto"
    steps: Annotated[int, Option(help="The longest walk.")] = 5
    neighbours: Annotated[int, Option(help="The most items that one item draws on.")] = 100
    l1: Annotated[float | None, Option(help="The regression's sparsity penalty.  [default: chosen]")] = None
    l2: Annotated[float | None, Option(help="The regression's ridge.  [default: chosen]")] = None


def recommend(
    interactions: Annotated[
        str, Argument(metavar="INTERACTIONS", help="A table of users and items; - for stdin.")
    ],
    *,
    output: options.Output = None,
    top: Annotated[int, Option(min=1, help="Items for each user.")] = 10,
    users: Annotated[
        list[str] | None, Option("--user", metavar="ID", help="Only this user; repeat for several.")
    ] = None,
    evaluate: Annotated[
        bool, Option("--evaluate", help="Write leave-one-out hit rate, ARHR and NDCG instead.")
    ] = False,
    negatives: Annotated[int, Option(help="With --evaluate, the size of the sample of unseen items.")] = 999,
    save: Annotated[str | None, Option(metavar="FILE", help="Save the fitted model as .npz.")] = None,
    load: Annotated[
        str | None, Option(metavar="FILE", help="Use this saved model on INTERACTIONS' users, with no refit.")
    ] = None,
    model_flags: RecommenderFlags,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    interaction_flags: InteractionFlags,
) -> None:
    """Recommend unseen items to each user.

    Writes user,item,rank,score,status. The status is "popular" where the user's history gave nothing more.

    Example: suffuse recommend interactions.csv --top 10
    """
    if (evaluate and (save or load or users)) or (load and (save or model_flags != RecommenderFlags())):
        raise InputError(
            "--evaluate takes no --save, --load or --user, and --load takes no options for fitting."
        )
    suffuse.check_output(output, "table", [interactions, load])
    suffuse.check_output(save, "model", [interactions])
    data = interaction_flags.read(interactions)
    settings = asdict(model_flags)
    if evaluate:
        options.write(
            suffuse.evaluate_recommender(
                data, top=top, negatives=negatives, seed=seed, threads=threads, **settings
            ),
            output,
        )
        return
    model = (
        suffuse.load_recommender(load)
        if load
        else suffuse.fit_recommender(data, seed=seed, threads=threads, **settings)
    )
    say(*model.summary())
    if save:
        model.save(save)
        say(f"Saved the model to {save}")
    result = model.recommend(data if load else None, top=top, users=users or None, threads=threads)
    say(repr(result))
    options.write(result.to_frame(), output)
