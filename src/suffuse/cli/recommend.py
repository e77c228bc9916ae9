from dataclasses import asdict, dataclass
from typing import Annotated

from typer import Argument, Option

import suffuse
from suffuse.cli import options, reading
from suffuse.cli.reading import column_option
from suffuse.cli.terminal import say
from suffuse.errors import counted


@dataclass(frozen=True)
class InteractionOptions(reading.TextOptions):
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
class ModelOptions:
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


def _summarise(model: "suffuse.Recommender") -> None:
    from suffuse.tasks.recommend_model import LEAST_USERS

    chosen = ", ".join(f"{name} {value}" for name, value in model.parameters.items())
    say(f"Chosen: {chosen}; shared step weights {model.step_weights.round(2).tolist()}")
    if model.validation is None:
        say(
            f"Fewer than {LEAST_USERS} users have three items or more, too few to choose on, "
            "so these are the defaults."
        )
    else:
        say(f"NDCG at 10 on the held-out interactions that chose them: {model.validation:.4f}")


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
    model_options: ModelOptions,
    seed: options.Seed = 0,
    threads: options.Threads = None,
    interaction_options: InteractionOptions,
) -> None:
    """Recommend unseen items to each user.

    Writes user,item,rank,score,status. The status is "popular" where the user's history gave nothing more.

    Example: suffuse recommend interactions.csv --top 10
    """
    if (evaluate and (save or load or users)) or (load and (save or model_options != ModelOptions())):
        raise suffuse.InputError(
            "--evaluate takes no --save, --load or --user, and --load takes no options for fitting."
        )
    options.prepare_output(output, interactions, load)
    options.prepare_model_file(save, interactions)
    data, settings = interaction_options.read(interactions), asdict(model_options)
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
    _summarise(model)
    if save:
        model.save(save)
        say(f"Saved the model to {save}")
    result = model.recommend(data if load else None, top=top, users=users or None, threads=threads)
    say(repr(result))
    options.write(result.to_frame(), output)
