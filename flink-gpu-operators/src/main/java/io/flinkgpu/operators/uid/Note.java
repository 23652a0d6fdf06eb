package io.flinkgpu.operators.uid;

import java.util.List;
import org.jspecify.annotations.Nullable;

/** What flink-gpu knows of one transformation of a job that is being built. */
final class Note {
    /** For an operator of ours, or a SQL source or sink: its default uid without any number. */
    @Nullable String plainUid;

    /** For an operator of ours: the plain uid, numbered as plan versions 1 to 3 have it. */
    @Nullable String numberedUid;

    /** Whether it is a source or a sink, whose state belongs to the table of its plain uid. */
    boolean isEndpoint;

    boolean isFromSql;

    /** Null where the transformation's name and inputs are all that is known. */
    @Nullable Lineage lineage;

    List<String> keys = List.of();

    /** For a join, its left and its right input. */
    List<Lineage> sides = List.of();

    /** The uid that flink-gpu has set. A transformation with any other has it from the user. */
    @Nullable String givenUid;

    /** Whether the uid hash, which says where its state lies, is from flink-gpu too. */
    boolean hasGivenHash;
}
