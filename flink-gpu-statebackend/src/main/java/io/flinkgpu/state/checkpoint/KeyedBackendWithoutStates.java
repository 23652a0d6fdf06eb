package io.flinkgpu.state.checkpoint;

import java.util.List;
import java.util.stream.Stream;
import org.apache.flink.api.common.state.State;
import org.apache.flink.api.common.state.StateDescriptor;
import org.apache.flink.api.common.typeutils.TypeSerializer;
import org.apache.flink.api.java.tuple.Tuple2;
import org.apache.flink.runtime.state.CheckpointableKeyedStateBackend;
import org.apache.flink.runtime.state.KeyGroupedInternalPriorityQueue;
import org.apache.flink.runtime.state.Keyed;
import org.apache.flink.runtime.state.KeyedStateFunction;
import org.apache.flink.runtime.state.PriorityComparable;
import org.apache.flink.runtime.state.StateSnapshotTransformer;
import org.apache.flink.runtime.state.heap.HeapPriorityQueueElement;

/**
 * The part of a keyed backend that a GPU operator does not use: Flink's keyed states and timers.
 * {@link TableKeyedBackend} would not checkpoint them, so asking for one fails.
 */
abstract class KeyedBackendWithoutStates implements CheckpointableKeyedStateBackend<Integer> {
    private Integer currentKey = 0;

    private static UnsupportedOperationException unsupported() {
        return new UnsupportedOperationException(
                "A GPU operator has only table state, and none of Flink's keyed states or timers.");
    }

    @Override
    public void setCurrentKey(Integer key) {
        currentKey = key;
    }

    @Override
    public void setCurrentKeyAndKeyGroup(Integer key, int keyGroup) {
        currentKey = key;
    }

    @Override
    public Integer getCurrentKey() {
        return currentKey;
    }

    @Override
    public <N, S extends State, T> void applyToAllKeys(
            N namespace,
            TypeSerializer<N> namespaceSerializer,
            StateDescriptor<S, T> descriptor,
            KeyedStateFunction<Integer, S> function) {
        throw unsupported();
    }

    @Override
    public <N> Stream<Integer> getKeys(String state, N namespace) {
        throw unsupported();
    }

    @Override
    public <N> Stream<Integer> getKeys(List<String> states, N namespace) {
        throw unsupported();
    }

    @Override
    public <N> Stream<Tuple2<Integer, N>> getKeysAndNamespaces(String state) {
        throw unsupported();
    }

    @Override
    public <N, S extends State, T> S getOrCreateKeyedState(
            TypeSerializer<N> namespaceSerializer, StateDescriptor<S, T> descriptor) {
        throw unsupported();
    }

    @Override
    public <N, S extends State> S getPartitionedState(
            N namespace, TypeSerializer<N> namespaceSerializer, StateDescriptor<S, ?> descriptor) {
        throw unsupported();
    }

    @Override
    @SuppressWarnings("TypeParameterUnusedInFormals") // Flink's signature.
    public <N, SV, SEV, S extends State, IS extends S> IS createOrUpdateInternalState(
            TypeSerializer<N> namespaceSerializer,
            StateDescriptor<S, SV> descriptor,
            StateSnapshotTransformer.StateSnapshotTransformFactory<SEV> transformers) {
        throw unsupported();
    }

    @Override
    public <T extends HeapPriorityQueueElement & PriorityComparable<? super T> & Keyed<?>>
            KeyGroupedInternalPriorityQueue<T> create(String name, TypeSerializer<T> serializer) {
        throw unsupported();
    }

    @Override
    public void registerKeySelectionListener(KeySelectionListener<Integer> listener) {
        throw unsupported();
    }

    @Override
    public boolean deregisterKeySelectionListener(KeySelectionListener<Integer> listener) {
        return false;
    }
}
