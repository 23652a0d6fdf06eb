package io.flinkgpu.udf.worker;

import io.flinkgpu.core.resource.Resource;
import java.io.IOException;
import java.util.IdentityHashMap;
import org.apache.flink.api.common.TaskInfo;
import org.apache.flink.configuration.Configuration;

/**
 * Shares one {@link PythonWorker} among all Python functions of a task, by reference counting. The
 * worker is closed when the last function closes. Some stock operators never close their functions,
 * so a watcher thread also closes it when the task's thread ends.
 */
final class TaskWorker implements Resource {
    /**
     * The workers by task attempt. Each attempt has its own {@link TaskInfo} object, which all its
     * operators share.
     */
    private static final IdentityHashMap<TaskInfo, TaskWorker> BY_TASK = new IdentityHashMap<>();

    final PythonWorker worker;
    private final TaskInfo task;
    private final Thread watcher;
    private int referenceCount;

    private TaskWorker(TaskInfo task, PythonWorker worker) {
        this.task = task;
        this.worker = worker;
        Thread taskThread = Thread.currentThread();
        watcher =
                new Thread(
                        () -> endAfter(taskThread),
                        "Python worker's watch on " + taskThread.getName());
        watcher.setDaemon(true);
    }

    /**
     * Returns the task's shared worker, and starts it on first use. Call this on the task's thread,
     * and close the result once for each call.
     */
    static TaskWorker of(TaskInfo task, Configuration config) throws IOException {
        synchronized (BY_TASK) {
            TaskWorker shared = BY_TASK.get(task);
            if (shared == null) {
                shared = new TaskWorker(task, new PythonWorker(config));
                BY_TASK.put(task, shared);
                shared.watcher.start();
            }
            shared.referenceCount++;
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
        if (--referenceCount == 0) {
            watcher.interrupt();
            end();
        }
    }

    private void end() {
        synchronized (BY_TASK) {
            if (!BY_TASK.remove(task, this)) {
                return;
            }
        }
        worker.close();
    }
}
