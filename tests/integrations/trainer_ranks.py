"""Evaluates five simulated images, with ids and without, in however many processes run this."""

import mlflow_detmetrics as dm

dm.autolog(evidence=False)


def evaluate():
    from tests.integrations.trainers import a_trainer, detr_without_ties

    for prefix, without in (("ids", []), ("no_ids", ["image_id"])):
        a_trainer(detr_without_ties(), without=without).evaluate(metric_key_prefix=prefix)


if __name__ == "__main__":
    evaluate()

    import torch.distributed

    torch.distributed.destroy_process_group()  # Else gloo's threads can abort the exit.
