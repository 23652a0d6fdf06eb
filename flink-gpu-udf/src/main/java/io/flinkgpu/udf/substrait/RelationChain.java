package io.flinkgpu.udf.substrait;

import io.flinkgpu.udf.substrait.document.InvalidPlanException;
import io.substrait.proto.Plan;
import io.substrait.proto.PlanRel;
import io.substrait.proto.ReadRel;
import io.substrait.proto.Rel;
import java.util.ArrayList;
import java.util.Collections;
import java.util.HashSet;
import java.util.List;
import java.util.Set;
import java.util.stream.IntStream;
import org.jspecify.annotations.Nullable;

/**
 * A plan's relations in the order in which rows pass through them, from the read to the root. Each
 * supported relation has one input, so a plan is always such a chain.
 *
 * @param rootPath the path of the root in the plan, for error messages
 * @param names the result's column names, or null if the plan has no root relation
 */
record RelationChain(List<Link> links, String rootPath, @Nullable List<String> names) {
    /** One relation, with the path of its own message in the plan, for error messages. */
    record Link(String path, Rel relation) {}

    static RelationChain of(Plan plan) {
        List<PlanRel> trees = plan.getRelationsList();
        int[] roots =
                IntStream.range(0, trees.size())
                        .filter(index -> trees.get(index).hasRoot())
                        .toArray();
        if (trees.isEmpty() || roots.length > 1) {
            throw InvalidPlanException.of(
                    "A plan needs one root relation, but this has %d.", roots.length);
        }
        int first = roots.length == 0 ? trees.size() - 1 : roots[0];
        List<Link> links = new ArrayList<>();
        descend(trees, first, new HashSet<>(), links);
        Collections.reverse(links);
        return new RelationChain(
                links,
                "relations[" + first + "].root",
                roots.length == 0 ? null : trees.get(first).getRoot().getNamesList());
    }

    private static void descend(
            List<PlanRel> trees, int index, Set<Integer> visited, List<Link> links) {
        PlanRel tree = trees.get(index);
        Rel relation = tree.hasRoot() ? tree.getRoot().getInput() : tree.getRel();
        String path = "relations[" + index + (tree.hasRoot() ? "].root.input" : "].rel");
        visited.add(index);
        while (!relation.hasReference()) {
            Rel each = relation;
            Rel input = InvalidPlanException.at(path, () -> inputOf(each));
            path += "." + InvalidPlanException.nameOf(each.getRelTypeCase());
            links.add(new Link(path, each));
            if (each.hasRead()) {
                return;
            }
            relation = input;
            path += ".input";
        }
        int next = relation.getReference().getSubtreeOrdinal();
        InvalidPlanException.at(
                path + ".reference",
                () -> {
                    if (visited.contains(next)) {
                        throw InvalidPlanException.of("Relation %d is its own input.", next);
                    }
                    return InvalidPlanException.pick(trees, next, "relation");
                });
        descend(trees, next, visited, links);
    }

    /**
     * Returns the relation's input, or the relation itself for a read. Rejects an unsupported
     * relation.
     */
    private static Rel inputOf(Rel relation) {
        return switch (relation.getRelTypeCase()) {
            case FILTER -> relation.getFilter().getInput();
            case PROJECT -> relation.getProject().getInput();
            case AGGREGATE -> relation.getAggregate().getInput();
            case READ -> {
                if (relation.getRead().getNamedTable().getNamesCount() == 0) {
                    throw InvalidPlanException.of(
                            "A read needs a named_table with a name, but this has %s.",
                            InvalidPlanException.nameOf(relation.getRead().getReadTypeCase()));
                }
                yield relation;
            }
            case RELTYPE_NOT_SET -> throw InvalidPlanException.of("A relation is missing.");
            default ->
                    throw InvalidPlanException.of(
                            "flink-gpu runs the relations read, filter, project and aggregate, but"
                                    + " not %s.",
                            InvalidPlanException.nameOf(relation.getRelTypeCase()));
        };
    }

    ReadRel read() {
        return links.get(0).relation().getRead();
    }
}
