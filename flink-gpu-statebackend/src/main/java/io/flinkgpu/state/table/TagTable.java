package io.flinkgpu.state.table;

import io.flinkgpu.core.resource.Resource;
import io.flinkgpu.state.tier.Placement;
import io.flinkgpu.state.tier.Words;
import java.util.ArrayDeque;
import java.util.BitSet;
import java.util.Deque;

/**
 * A multimap from tags of 48 bits to runs of rows, with open addressing.
 *
 * <pre>
 * slot = tag:48 rows:16 place:64     a tag with one run
 *      | tag:48 0:16    node:64      a tag with several, the newest first
 * node = next:48 rows:16 place:64
 * </pre>
 *
 * <p>No tag is 0, and nodes count from 1. Slots rise with their tags, so tags that come in order go
 * through a file once. A run that is gone stays until its tag gets another.
 */
final class TagTable implements Resource {
    static final int ROWS_BITS = 16;
    static final int MAX_ROWS = (1 << ROWS_BITS) - 1;

    private static final int MIN_SIZE = 16;
    private static final int SLOTS_IN_A_LINE = 4;

    /** Says whether any row of a run is left. */
    interface Liveness {
        boolean test(long place, int rows);
    }

    interface RunConsumer {
        void accept(long place, int rows);
    }

    private final Placement placement;
    private final Liveness alive;
    private long slotCount;
    private Words slots;
    private long usedSlots;

    private Words nodes = Words.NONE;
    private long nodeCount;
    private long usedNodes;
    private long nodesAtFirst;
    private long rowCount;

    /** With room for twice so many tags. A tag is a long whose lowest 16 bits are 0. */
    TagTable(Placement placement, Liveness alive, long tags) {
        this.placement = placement;
        this.alive = alive;
        this.slotCount = slotsFor(tags);
        this.slots = tags == 0 ? Words.NONE : Words.allocate(placement, 2 * slotCount);
    }

    private static long slotsFor(long tags) {
        return tags == 0 ? 0 : Math.max(MIN_SIZE, Long.highestOneBit(2 * tags - 1) * 2);
    }

    /** Those of all runs that were put, whether or not they are left. */
    long rows() {
        return rowCount;
    }

    boolean isInFile() {
        return slots.isInFile() || nodes.isInFile();
    }

    /** At least the number of runs that are left. */
    long size() {
        return usedSlots + usedNodes;
    }

    /**
     * Whether so many new tags leave a quarter of the slots free, and the nodes have not doubled.
     */
    boolean hasRoomFor(int tags) {
        return usedSlots + tags <= slotCount - slotCount / 4
                && usedNodes <= Math.max(slotCount, 2 * nodesAtFirst);
    }

    /** Also the next slots, into which a search often runs on. */
    void prefetchSlot(long tag) {
        slots.prefetch(2 * homeOf(tag));
        slots.prefetch(2 * ((homeOf(tag) + SLOTS_IN_A_LINE - 1) & (slotCount - 1)));
    }

    /** The tag's newest, if it has several runs and lies in its first slot. */
    void prefetchNode(long tag) {
        if (usedNodes > 0 && !isInFile() && slots.get(2 * homeOf(tag)) == tag) {
            nodes.prefetch(2 * slots.get(2 * homeOf(tag) + 1));
        }
    }

    void find(long tag, RunConsumer consumer) {
        if (usedSlots > 0) {
            forEachAlive(slotOf(tag), consumer);
        }
    }

    void put(long tag, long place, int rows) {
        long slot = slotOf(tag);
        long head = slots.get(2 * slot);
        long value = slots.get(2 * slot + 1);
        long older = 0;
        rowCount += rows;
        if (head == 0) {
            usedSlots++;
        } else if (rowsOf(head) == 0) {
            older = firstAlive(value);
        } else if (alive.test(value, rowsOf(head))) {
            older = addNode(0, value, rowsOf(head));
        }
        slots.set(2 * slot, older == 0 ? tag | rows : tag);
        slots.set(2 * slot + 1, older == 0 ? place : addNode(older, place, rows));
    }

    /** Makes room for so many more tags, and keeps the runs that are gone. */
    void grow(int moreTags) {
        nodesAtFirst = usedNodes;
        if (hasRoomFor(moreTags)) {
            return;
        }
        long oldCount = slotCount;
        Words wider = Words.allocate(placement, 2 * slotsFor(usedSlots + moreTags));
        try (Words old = slots) {
            slots = wider;
            slotCount = slotsFor(usedSlots + moreTags);
            for (long from = 0; from < oldCount; from++) {
                long head = old.get(2 * from);
                if (head != 0) {
                    long to = slotOf(tagOf(head));
                    slots.set(2 * to, head);
                    slots.set(2 * to + 1, old.get(2 * from + 1));
                }
            }
        }
    }

    /** A table of the runs that are left, with room for so many more tags. This one stays open. */
    TagTable rebuilt(int moreTags) {
        BitSet live = new BitSet((int) slotCount);
        for (int slot = 0; slot < slotCount; slot++) {
            if (hasAlive(slot)) {
                live.set(slot);
            }
        }
        TagTable next = new TagTable(placement, alive, (long) live.cardinality() + moreTags);
        try {
            live.stream().forEach(slot -> copy(slot, next));
        } catch (RuntimeException | Error e) {
            next.close();
            throw e;
        }
        next.nodesAtFirst = next.usedNodes;
        return next;
    }

    /** Puts the runs of a slot that has any into a table that lacks its tag. */
    private void copy(long slot, TagTable next) {
        long head = slots.get(2 * slot);
        if (rowsOf(head) != 0) {
            next.put(tagOf(head), slots.get(2 * slot + 1), rowsOf(head));
            return;
        }
        Deque<Runnable> oldestFirst = new ArrayDeque<>();
        forEachAlive(slot, (place, rows) -> oldestFirst.push(() -> next.put(head, place, rows)));
        oldestFirst.forEach(Runnable::run);
    }

    /** The tag's slot, or the empty one where it belongs. */
    private long slotOf(long tag) {
        long slot = homeOf(tag);
        for (long head = slots.get(2 * slot);
                head != 0 && tagOf(head) != tag;
                head = slots.get(2 * slot)) {
            slot = (slot + 1) & (slotCount - 1);
        }
        return slot;
    }

    private long homeOf(long tag) {
        return tag >>> (Long.SIZE - Long.numberOfTrailingZeros(slotCount));
    }

    private boolean hasAlive(long slot) {
        long head = slots.get(2 * slot);
        long value = slots.get(2 * slot + 1);
        return head != 0
                && (rowsOf(head) == 0 ? firstAlive(value) != 0 : alive.test(value, rowsOf(head)));
    }

    private void forEachAlive(long slot, RunConsumer consumer) {
        long head = slots.get(2 * slot);
        long value = slots.get(2 * slot + 1);
        if (rowsOf(head) == 0) {
            for (long node = firstAlive(value); node != 0; node = firstAlive(nextOf(node))) {
                consumer.accept(nodes.get(2 * node + 1), rowsOf(nodes.get(2 * node)));
            }
        } else if (alive.test(value, rowsOf(head))) {
            consumer.accept(value, rowsOf(head));
        }
    }

    /** Of a chain, or 0. */
    private long firstAlive(long first) {
        long node = first;
        while (node != 0 && !alive.test(nodes.get(2 * node + 1), rowsOf(nodes.get(2 * node)))) {
            node = nextOf(node);
        }
        return node;
    }

    private long addNode(long next, long place, int rows) {
        if (usedNodes + 1 >= nodeCount) {
            try (Words old = nodes) {
                nodes = Words.NONE;
                nodes = Words.allocate(placement, 2 * Math.max(MIN_SIZE, 2 * nodeCount));
                for (long word = 0; word < 2 * nodeCount; word++) {
                    nodes.set(word, old.get(word));
                }
                nodeCount = Math.max(MIN_SIZE, 2 * nodeCount);
            }
        }
        long node = ++usedNodes;
        nodes.set(2 * node, (next << ROWS_BITS) | rows);
        nodes.set(2 * node + 1, place);
        return node;
    }

    private long nextOf(long node) {
        return nodes.get(2 * node) >>> ROWS_BITS;
    }

    private static long tagOf(long head) {
        return head & ~(long) MAX_ROWS;
    }

    private static int rowsOf(long word) {
        return (int) word & MAX_ROWS;
    }

    @Override
    public void close() {
        slots.close();
        nodes.close();
    }
}
