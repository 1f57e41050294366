"""A Celery app with default settings. Celery reads the broker's URL from CELERY_BROKER_URL.

python tasks.py repeat TASK    sends that task ten times a second
python tasks.py countdown      sends one task that is due in an hour
"""

import os
import sys
import time

from celery import Celery, Task

app = Celery("tasks")
if "ROUTED" in os.environ:
    app.conf.update(task_send_sent_event=True, task_routes={"retry_once": {"queue": "mail"}})


@app.task(name="succeed")
def succeed() -> None:
    pass


@app.task(name="fail")
def fail() -> None:
    raise ConnectionRefusedError("a private detail")


@app.task(name="retry_once", bind=True)
def retry_once(task: Task) -> None:
    if task.request.retries == 0:
        raise task.retry(countdown=0)


if __name__ == "__main__":
    if sys.argv[1] == "countdown":
        succeed.apply_async(countdown=3600)
    while sys.argv[1] == "repeat":
        app.tasks[sys.argv[2]].delay()
        time.sleep(0.1)
