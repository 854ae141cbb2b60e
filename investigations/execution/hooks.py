from capsules import jobs
from investigations.execution import worker

jobs.handler("run")(worker.work_on_run)
