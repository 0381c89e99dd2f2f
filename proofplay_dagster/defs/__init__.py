"""Assets, checks, jobs, sensors, schedules and the resource. They only translate: the work is elsewhere."""
