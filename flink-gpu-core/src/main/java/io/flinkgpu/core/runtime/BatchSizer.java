package io.flinkgpu.core.runtime;

import io.flinkgpu.core.BatchLimits;
import io.flinkgpu.core.GpuOptions;
import io.flinkgpu.core.resource.Resource;
import java.time.Duration;
import java.util.Collections;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.function.BooleanSupplier;
import org.apache.flink.annotation.Internal;
import org.apache.flink.configuration.CheckpointingOptions;
import org.apache.flink.configuration.Configuration;
import org.apache.flink.runtime.execution.Environment;

/**
 * Chooses how many rows the next batch may have, so that a batch passes through its task within
 * {@link GpuOptions#BATCH_TARGET_TIME}, or in a fortieth of the checkpoint timeout if that is less.
 * A checkpoint barrier cannot pass in the middle of a batch, so this is how long it waits in a
 * task.
 *
 * <p>Each place that cuts batches has one: a source's reader, the operator that collects a
 * DataStream's rows, and the receiver of a shuffle. It measures the wall-clock time of all that is
 * chained behind it, waits for later tasks included. Batches start small, grow fourfold while they
 * are quick, and shrink at once when they turn slow. After that they only double. Where the time
 * does not fall with the rows, as with a call that takes two seconds whatever it gets, small
 * batches would gain nothing, and so they grow again.
 *
 * <p>The task's thread measures. Any thread may ask for {@link #rows} and {@link #mayWait}.
 */
@Internal
public final class BatchSizer {

    /** A barrier passes several tasks, and a few batches may wait before each. */
    private static final int TARGETS_IN_TIMEOUT = 40;

    private static final int MOST_FIRST_ROWS = 1024;

    /** Nothing is known of the first batch. It ends within the timeout if a row takes so long. */
    private static final Duration FIRST_ROW_TIME = Duration.ofMillis(500);

    /** No batch outlasts the timeout if {@link #expectSlowRows rows} suddenly take so long. */
    private static final Duration SUDDEN_ROW_TIME = Duration.ofMillis(4);

    private static final int GROWTH = 4;

    /** Near its right size, a batch may seem quick only because a buffer has taken its rows. */
    private static final int GROWTH_AFTER_SHRINKING = 2;

    /** A single batch that takes up to so many times too long may have met a pause of the JVM. */
    private static final int TOLERATED_PAUSE = 4;

    /** So many batches may always wait for a task. */
    private static final int BATCHES_WAITING = 3;

    /** A batch's rows may take so many times its fixed cost, up to a twentieth of the timeout. */
    private static final int FIXED_COSTS_IN_BATCH = 3;

    private static final Set<Environment> TASKS_WITH_SLOW_ROWS =
            Collections.synchronizedSet(Collections.newSetFromMap(new WeakHashMap<>()));

    /**
     * What the batches so far have shown.
     *
     * @param limit the rows that the next batch may have
     * @param proven the most rows, within the limit, that a batch has had and was quick with
     * @param fixedNanos the part of a batch's time that does not depend on its rows
     * @param rows of the last batch, which took {@code nanos}
     * @param slow whether the last batch took too long
     * @param growth the most that one batch may multiply the limit by
     * @param recent the batches since the last slow one
     */
    private record Estimate(
            int limit,
            int proven,
            double fixedNanos,
            int rows,
            long nanos,
            boolean slow,
            int growth,
            Work recent) {}

    /** So many rows, which took so long. */
    private record Work(double rows, double nanos) {
        static final Work NONE = new Work(0, 0);

        /** With a further batch, and scaled down to the given time if it then exceeds that. */
        Work plus(int batchRows, long batchNanos, double mostNanos) {
            double kept = Math.min(1, mostNanos / (nanos + batchNanos));
            return new Work(kept * (rows + batchRows), kept * (nanos + batchNanos));
        }
    }

    private final BatchLimits limits;
    private final boolean adapts;
    private final double targetNanos;
    private final double mostRowNanos;
    private final int rowsIfSuddenlySlow;
    private final BooleanSupplier maySuddenlyBeSlow;

    /** The estimate without the current batch, whose time may still grow, and the one with it. */
    private volatile Estimate settled;

    private volatile Estimate estimate;
    private int batchRows;
    private long batchNanos;
    private int openMeasurements;
    private long measuredUntil;

    public BatchSizer(
            BatchLimits limits,
            Duration target,
            Duration timeout,
            BooleanSupplier maySuddenlyBeSlow) {
        this.limits = limits;
        this.maySuddenlyBeSlow = maySuddenlyBeSlow;
        double share = timeout.toMillis() * 1e6 / TARGETS_IN_TIMEOUT;
        adapts = !target.isZero();
        targetNanos = Math.min(target.toMillis() * 1e6, share);
        mostRowNanos = 2 * share;
        rowsIfSuddenlySlow = atMostMaxRows((double) timeout.dividedBy(SUDDEN_ROW_TIME));
        long cautious = Math.min(MOST_FIRST_ROWS, timeout.dividedBy(FIRST_ROW_TIME));
        int first = adapts ? atMostMaxRows((double) cautious) : limits.maxRows();
        settled = new Estimate(first, first, 0, 0, 0, false, GROWTH, Work.NONE);
        estimate = settled;
    }

    /** For the checkpoint timeout of a task's job, which also holds for its savepoints. */
    public static BatchSizer of(TaskRuntime runtime, Environment task) {
        Configuration job = task.getJobConfiguration();
        boolean checkpoints = CheckpointingOptions.isCheckpointingEnabled(job);
        return new BatchSizer(
                runtime.limits(),
                runtime.config().get(GpuOptions.BATCH_TARGET_TIME),
                job.get(CheckpointingOptions.CHECKPOINTING_TIMEOUT),
                () -> checkpoints && TASKS_WITH_SLOW_ROWS.contains(task));
    }

    /**
     * Notes that a task calls a user's code or an outside system for each row. That can turn slow
     * in the middle of a batch, too late for any measurement, so the task's batches stay small
     * enough to end within the checkpoint timeout even then.
     */
    public static void expectSlowRows(Environment task) {
        TASKS_WITH_SLOW_ROWS.add(task);
    }

    /** The rows at which the next batch ends. */
    public int rows() {
        return estimate.limit();
    }

    /**
     * How many rows may wait for this task, once a sender has added a batch of the given size: as
     * many as the task has got through in its last target time of work, or three of its largest
     * quick batches. A batch of over twice that size gets only the first allowance. Otherwise
     * batches would multiply from task to task before a slow step at the end had been measured.
     */
    public long mayWait(int added) {
        if (!adapts) {
            return Long.MAX_VALUE;
        }
        // The current batch proves nothing yet, since a watermark may still release its rows.
        Estimate before = settled;
        Estimate now = estimate;
        long proven = Math.min(before.proven(), now.proven());
        long recent =
                maySuddenlyBeSlow.getAsBoolean()
                        ? 0
                        : (long) Math.min(before.recent().rows(), now.recent().rows());
        return added > 2 * proven ? recent : Math.max(recent, BATCHES_WAITING * proven);
    }

    /**
     * Counts the time until the result is closed for the current batch. That includes later work
     * without new rows, such as that of a watermark which releases them. Measurements may nest.
     */
    public Resource measure() {
        if (openMeasurements++ == 0) {
            measuredUntil = System.nanoTime();
        }
        return () -> {
            if (--openMeasurements == 0) {
                addElapsed();
            }
        };
    }

    /** Makes a batch of so many rows the current one. */
    public void begin(int rows) {
        if (rows == 0) {
            return;
        }
        if (openMeasurements > 0) {
            addElapsed();
        }
        settled = estimate;
        batchRows = rows;
        batchNanos = 0;
    }

    /** Takes a whole batch that the caller has timed itself. */
    public void record(int rows, long nanos) {
        if (rows > 0) {
            begin(rows);
            add(nanos);
        }
    }

    private void addElapsed() {
        long now = System.nanoTime();
        add(now - measuredUntil);
        measuredUntil = now;
    }

    private void add(long nanos) {
        if (adapts && batchRows > 0) {
            batchNanos += nanos;
            estimate = after(settled, batchRows, Math.max(1, batchNanos));
        }
    }

    private Estimate after(Estimate before, int rows, long nanos) {
        double fixedNanos = fixedNanos(before, rows, nanos);
        double rowNanos = Math.min(FIXED_COSTS_IN_BATCH * fixedNanos, mostRowNanos);
        double room = Math.max(targetNanos, fixedNanos + rowNanos) / nanos;
        double limit = before.limit();
        int growth = before.growth();
        if (room >= 1) {
            // Buffers show a batch's time only with the next one. The root keeps that from
            // making the size swing.
            limit = Math.max(limit, Math.ceil(rows * Math.min(growth, Math.sqrt(room))));
        } else if (before.slow() || room * TOLERATED_PAUSE < 1) {
            limit = Math.min(limit, rows * room / 2);
            growth = GROWTH_AFTER_SHRINKING;
        }
        if (limit > rowsIfSuddenlySlow && maySuddenlyBeSlow.getAsBoolean()) {
            limit = rowsIfSuddenlySlow;
        }
        int next = atMostMaxRows(limit);
        int proven = Math.min(next, Math.max(before.proven(), room >= 1 ? rows : 0));
        Work recent = room < 1 ? Work.NONE : before.recent().plus(rows, nanos, targetNanos);
        return new Estimate(next, proven, fixedNanos, rows, nanos, room < 1, growth, recent);
    }

    /** The time of no rows, on the line through two batches whose sizes differ enough. */
    private static double fixedNanos(Estimate before, int rows, long nanos) {
        if (Math.max(rows, before.rows()) < 1.5 * Math.min(rows, before.rows())) {
            return before.fixedNanos();
        }
        double perRow = (double) (nanos - before.nanos()) / (rows - before.rows());
        double shorter = (double) Math.min(nanos, before.nanos());
        return Math.max(0, Math.min(nanos - perRow * rows, shorter));
    }

    private int atMostMaxRows(double rows) {
        return (int) Math.max(1, Math.min(limits.maxRows(), rows));
    }
}
