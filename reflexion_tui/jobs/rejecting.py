"""What a job can offer once the operator has rejected an answer."""

from collections.abc import Sequence

from reflexion_tui.core.errors import BadInput
from reflexion_tui.core.example import Values
from reflexion_tui.jobs.answering import Answerer, JobAnswer, Listener
from reflexion_tui.jobs.open_job import OpenJob
from reflexion_tui.jobs.shapes.label import LabelShape


def likely_labels(job: OpenJob, inputs: Values) -> list[str]:
    """All the job's labels, the likeliest first. A job of another shape has none."""
    knowledge = job.knowledge()
    if not isinstance(knowledge.shape, LabelShape):
        return []
    nearest = knowledge.shape.nearest(inputs, len(knowledge.examples))
    ranked = [*knowledge.guess(inputs).choices, *(example.outputs[0] for example in nearest)]
    return list(dict.fromkeys([*ranked, *knowledge.shape.labels]))


async def another_answer(
    job: OpenJob, inputs: Values, rejected: Sequence[Values], listener: Listener
) -> JobAnswer:
    """The model's, sampled afresh."""
    knowledge, runtime = job.knowledge(), job.runtime
    advice = knowledge.advice(inputs, knowledge.guess(inputs))
    await job.jobs.get_model_ready()
    settings = runtime.settings
    for attempt in range(settings.max_trials):
        seed = settings.seed + len(rejected) * settings.max_trials + attempt
        sampling = runtime.variant(settings.but(temperature=settings.retry_temperature, seed=seed))
        answerer = Answerer(sampling, job.jobs.get_model_ready)
        answerer.listener = listener
        answer = await answerer.by_model(knowledge.shape, inputs, advice)
        if answer.outputs not in rejected:
            return answer
    raise BadInput("the model only repeats what you rejected; edit its answer instead")
