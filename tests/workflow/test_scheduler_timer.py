import re

from tests.workflow.studies import create_study_directory, run_snakemake

RULES = """
import threading

TIMER_COUNTS = []


def record_timer_count(wildcards):
    timers = [thread for thread in threading.enumerate() if isinstance(thread, threading.Timer)]
    TIMER_COUNTS.append(sum(not timer.finished.is_set() for timer in timers))
    return ""


rule touch_files:
    input: expand("{index}.txt", index=range(6))


rule touch_file:
    output: "{index}.txt"
    params: record_timer_count
    shell: "touch {output}"


onsuccess:
    print(f"max timer count: {max(TIMER_COUNTS)}")
"""


def test_the_scheduler_has_one_pending_timer_and_resumes_after_a_rate_limit(tmp_path):
    directory = create_study_directory(tmp_path / "study")
    with (directory / "Snakefile").open("a") as snakefile:
        snakefile.write(RULES)
    output = run_snakemake(directory, "touch_files", "--max-jobs-per-timespan", "4/5s")
    assert len(list(directory.glob("*.txt"))) == 6
    assert "Job rate limit reached" in output
    assert re.search(r"max timer count: (\d+)", output)[1] == "1"
