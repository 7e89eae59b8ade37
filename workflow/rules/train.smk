from weakjets.io.run_directory import create_run_directory
from weakjets.training.devices import check_device_available

TAGGER = PlannedJobs(f"{RESULTS}/trainings/{{training}}/network")
GPU_RESOURCES = {"gpu": 1, "request_gpus": 1} if STUDY.device == "gpu" else {}


onstart:
    # On a cluster, the scheduler provides the GPU. With conda, the job's environment has CUDA.
    if not workflow.non_local_exec and any(
        job.rule.name == "train_tagger" for job in workflow.dag.needrun_jobs()
    ):
        try:
            check_device_available(STUDY.device, checks_backend=not USES_CONDA)
        except WeakjetsError as error:
            raise WorkflowError(f"Cannot run the study: {error}") from None
    if not workflow.non_local_exec:
        create_run_directory()


rule train_tagger:
    """One repeat of one training."""
    input:
        TAGGER.inputs,
    output:
        directory(TAGGER.output),
    log:
        f"{RESULTS}/trainings/{{training}}/train.log",
    conda:
        # One environment for every device, because a change of environment would retrain.
        "../../envs/training-gpu.yaml"
    resources:
        **TAGGER.resources,
        **GPU_RESOURCES,
        # Resources and not params, so that changing the device retrains nothing.
        device=STUDY.device,
        per_gpu=str(STUDY.trainings_per_gpu),
    params:
        settings=TAGGER.settings,
        code=TAGGER.code,
    shell:
        "printf %s {params.settings:q} | weakjets-dispatch stage train - --device {resources.device} --per-gpu {resources.per_gpu} -o {output:q} --log {log:q}"
