package io.flinkgpu.kafka.source.reader;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.util.Objects.requireNonNull;

import io.flinkgpu.core.table.ColumnBuilder;
import io.flinkgpu.formats.message.FetchedRecords;
import io.flinkgpu.kafka.source.fetch.VarintReader;
import java.nio.ByteBuffer;
import java.util.HashMap;
import java.util.Map;
import org.apache.flink.table.data.GenericMapData;
import org.apache.flink.table.data.StringData;
import org.jspecify.annotations.Nullable;

/** Appends a record's headers to a MAP column. Like Flink, it keeps the last of a repeated key. */
final class HeaderCopier {
    /** With more headers a hash map is used, since the search for a repeated key is quadratic. */
    private static final int MAX_PLAIN_HEADERS = 32;

    private final VarintReader in = new VarintReader();
    private final int[] hashes = new int[MAX_PLAIN_HEADERS];

    void append(FetchedRecords records, int record, ColumnBuilder map) {
        ByteBuffer bytes = records.bytes();
        if (!canCopyAsBytes(bytes, begin(records, record))) {
            map.append(toMap(bytes, begin(records, record)));
            return;
        }
        ColumnBuilder entries = map.child(0);
        for (int left = begin(records, record); left > 0; left--) {
            copy(bytes, entries.child(0));
            copy(bytes, entries.child(1));
            entries.endRow();
        }
        map.endRow();
    }

    int count(FetchedRecords records, int record) {
        return begin(records, record);
    }

    /**
     * Positions the varint reader at a record's first header, and returns the number of headers.
     */
    private int begin(FetchedRecords records, int record) {
        int start = records.headersStart(record);
        in.start(records.bytes(), start, start + records.headersLength(record));
        return in.readInt();
    }

    /** Returns whether the headers are few, and their keys are ASCII and certainly distinct. */
    private boolean canCopyAsBytes(ByteBuffer bytes, int count) {
        if (count > MAX_PLAIN_HEADERS) {
            return false;
        }
        for (int header = 0; header < count; header++) {
            int length = in.skipSized();
            int hash = length;
            for (int at = in.position() - length; at < in.position(); at++) {
                if (bytes.get(at) < 0) {
                    return false;
                }
                hash = 31 * hash + bytes.get(at);
            }
            for (int earlier = 0; earlier < header; earlier++) {
                if (hashes[earlier] == hash) {
                    return false;
                }
            }
            hashes[header] = hash;
            in.skipSized();
        }
        return true;
    }

    private void copy(ByteBuffer bytes, ColumnBuilder column) {
        int length = in.skipSized();
        if (length < 0) {
            column.append(null);
        } else {
            column.appendBytes(bytes, in.position() - length, length);
        }
    }

    private GenericMapData toMap(ByteBuffer bytes, int count) {
        Map<StringData, byte @Nullable []> headers = new HashMap<>();
        for (int left = count; left > 0; left--) {
            headers.put(
                    StringData.fromString(new String(requireNonNull(next(bytes)), UTF_8)),
                    next(bytes));
        }
        return new GenericMapData(headers);
    }

    private byte @Nullable [] next(ByteBuffer bytes) {
        int length = in.skipSized();
        if (length < 0) {
            return null;
        }
        byte[] content = new byte[length];
        bytes.get(in.position() - length, content);
        return content;
    }
}
