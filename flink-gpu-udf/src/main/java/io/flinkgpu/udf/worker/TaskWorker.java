package io.flinkgpu.udf.worker;

import io.flinkgpu.core.resource.Resource;
import java.io.IOException;
import java.util.IdentityHashMap;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.configuration.Configuration;

/**
 * The one worker of a task. It ends when the last of its functions closes, or else with the task's
 * thread, since some of Flink's own operators never close a function.
 */
final class TaskWorker implements Resource {
    /**
     * Each attempt of a task has a {@link TaskInfo} of its own, and all its operators have that.
     */
    private static final IdentityHashMap<TaskInfo, TaskWorker> ALL = new IdentityHashMap<>();

    final Worker worker;
    private final TaskInfo task;
    private final Thread watcher;
    private int users;

    private TaskWorker(TaskInfo task, Worker worker) {
        this.task = task;
        this.worker = worker;
        Thread taskThread = Thread.currentThread();
        watcher =
                new Thread(
                        () -> endAfter(taskThread),
                        "Python worker's watch on " + taskThread.getName());
        watcher.setDaemon(true);
    }

    /** For the task's thread. Each caller closes the result once. */
    static TaskWorker of(TaskInfo task, Configuration config) throws IOException {
        synchronized (ALL) {
            TaskWorker shared = ALL.get(task);
            if (shared == null) {
                shared = new TaskWorker(task, new Worker(config));
                ALL.put(task, shared);
                shared.watcher.start();
            }
            shared.users++;
            return shared;
        }
    }

    private void endAfter(Thread taskThread) {
        try {
            taskThread.join();
        } catch (InterruptedException closed) {
            return;
        }
        end();
    }

    @Override
    public void close() {
        if (--users == 0) {
            watcher.interrupt();
            end();
        }
    }

    private void end() {
        synchronized (ALL) {
            if (!ALL.remove(task, this)) {
                return;
            }
        }
        worker.close();
    }
}
