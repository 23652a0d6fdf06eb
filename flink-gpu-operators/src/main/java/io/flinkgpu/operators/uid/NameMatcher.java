package io.flinkgpu.operators.uid;

import static java.util.Objects.requireNonNull;
import static java.util.Objects.requireNonNullElse;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Set;
import java.util.function.Predicate;
import java.util.function.ToIntFunction;
import java.util.stream.Collectors;
import java.util.stream.Stream;

/**
 * Finds the stored operators whose uid says nothing of what fed them: sources and sinks, and all
 * operators of stock Flink and of plan versions 1 to 3. They have a plain or numbered uid, or none
 * and only a name. The shape of the job plays no part, unless operators of the DataStream API have
 * no uid and share a name.
 *
 * <p>Such a savepoint still lists the job's sources and sinks. So an operator gets no state if it
 * reads none of those sources, and namesakes are paired in the order of building only if their
 * count is as it was, and so is the order of the SQL tables around them.
 */
final class NameMatcher {
    /** Operators of the job and of the savepoint that only their order may tell apart. */
    private record Namesakes(
            List<JobOperator> candidates,
            List<StoredOperator> stored,
            ToIntFunction<JobOperator> place,
            ToIntFunction<StoredOperator> storedPlace) {}

    private final StateMatcher matcher;
    private final List<JobOperator> operators;
    private final Set<JobOperator> storedSources;

    NameMatcher(StateMatcher matcher, List<JobOperator> operators) {
        this.matcher = matcher;
        this.operators = operators;
        storedSources =
                operators.stream()
                        .filter(each -> each.isSource() && isListed(each))
                        .collect(Collectors.toSet());
    }

    private boolean isListed(JobOperator source) {
        return matcher.savepoint.operators.stream()
                .anyMatch(
                        stored ->
                                stored.nameWithoutCounts.equals(source.nameWithoutCounts)
                                        || (stored.id.equals(source.earlyId)
                                                && source.isExplicit
                                                && !source.note.isFromSql));
    }

    /** Whether a stored operator has the plain uid of this one, with or without a number. */
    static boolean sharesPlainUid(JobOperator operator, StoredOperator stored) {
        // A number may also be the end of another table's name.
        return operator.note.plainUid != null
                && stored.numberAfter(operator.note.plainUid)
                        .filter(
                                number ->
                                        number == 1
                                                || stored.nameWithoutCounts.equals(
                                                        operator.nameWithoutCounts))
                        .isPresent();
    }

    static boolean sharesName(JobOperator operator, StoredOperator stored) {
        return stored.uid == null && stored.nameWithoutCounts.equals(operator.nameWithoutCounts);
    }

    /** Pairs those that have no namesake on either side. */
    void pairSingles() {
        pair(group -> group.candidates.size() == 1 && group.stored.size() == 1);
    }

    void pairAll() {
        pair(group -> !group.stored.isEmpty());
    }

    private void pair(Predicate<Namesakes> wanted) {
        byPlainUid().stream().filter(wanted).forEach(this::pair);
        byName().stream().filter(wanted).forEach(this::pair);
    }

    private List<Namesakes> byPlainUid() {
        Set<String> plainUids =
                operators.stream()
                        .flatMap(each -> Stream.ofNullable(each.note.plainUid))
                        .collect(Collectors.toSet());
        List<Namesakes> groups = new ArrayList<>();
        for (List<JobOperator> group :
                JobOperators.groups(
                        matcher.unpaired().stream()
                                .filter(each -> each.note.plainUid != null)
                                .toList(),
                        each -> each.note.plainUid)) {
            String plain = requireNonNull(group.get(0).note.plainUid);
            groups.add(
                    new Namesakes(
                            group,
                            matcher.unclaimed(
                                    stored ->
                                            (plain.equals(stored.uid)
                                                            || !plainUids.contains(stored.uid))
                                                    && group.stream()
                                                            .anyMatch(
                                                                    each ->
                                                                            sharesPlainUid(
                                                                                    each, stored))),
                            each ->
                                    StoredOperator.numberAfter(
                                                    plain,
                                                    requireNonNullElse(
                                                            each.note.numberedUid, plain))
                                            .orElse(1),
                            stored -> stored.numberAfter(plain).orElseThrow()));
        }
        return groups;
    }

    private List<Namesakes> byName() {
        return JobOperators.groups(matcher.unpaired(), each -> each.nameWithoutCounts).stream()
                .map(
                        group ->
                                new Namesakes(
                                        group,
                                        matcher.unclaimed(
                                                stored -> sharesName(group.get(0), stored)),
                                        each -> OperatorNames.nodeId(each.name),
                                        stored -> OperatorNames.nodeId(stored.name)))
                .toList();
    }

    /** Leaves out the candidates that look new, until as many are left as were stored. */
    private void pair(Namesakes group) {
        Predicate<JobOperator> readsOnlyStored =
                each -> each.sources().stream().allMatch(this::isStored);
        Stream.<Predicate<JobOperator>>of(
                        readsOnlyStored.and(matcher::feedsPaired),
                        readsOnlyStored,
                        each -> each.sources().stream().anyMatch(this::isStored),
                        each -> each.note.isEndpoint)
                .map(wanted -> group.candidates.stream().filter(wanted).toList())
                .filter(candidates -> candidates.size() == group.stored.size())
                .findFirst()
                .ifPresent(candidates -> pair(group, candidates));
    }

    private boolean isStored(JobOperator source) {
        return storedSources.contains(source) || matcher.storedOf(source).isPresent();
    }

    private void pair(Namesakes group, List<JobOperator> candidates) {
        int count = candidates.size();
        if (count == 1) {
            matcher.pair(candidates.get(0), group.stored.get(0));
        } else if (group.stored.stream().mapToInt(group.storedPlace).distinct().count() < count) {
            for (JobOperator candidate : candidates) {
                group.stored.stream()
                        .filter(stored -> stored.id.equals(candidate.earlyId))
                        .forEach(stored -> matcher.pair(candidate, stored));
            }
        } else if (tablesKeepTheirOrder(candidates)) {
            List<JobOperator> built =
                    candidates.stream().sorted(Comparator.comparingInt(group.place)).toList();
            List<StoredOperator> stored =
                    group.stored.stream()
                            .sorted(Comparator.comparingInt(group.storedPlace))
                            .toList();
            for (int index = 0; index < count; index++) {
                matcher.pair(built.get(index), stored.get(index));
            }
        }
    }

    /** Compares the sinks of these operators or, if they do not have several, their sources. */
    private boolean tablesKeepTheirOrder(List<JobOperator> candidates) {
        List<String> sinks =
                tablesAmong(
                        candidates.stream()
                                .flatMap(each -> each.downstream.stream())
                                .filter(JobOperator::isLast));
        List<String> tables =
                sinks.size() > 1
                        ? sinks
                        : tablesAmong(candidates.stream().flatMap(each -> each.sources().stream()));
        List<String> stored = storedTables();
        return stored.stream().filter(tables::contains).toList().equals(tables);
    }

    /** Those that the savepoint has too. */
    private List<String> tablesAmong(Stream<JobOperator> endpoints) {
        return inOrderOfBuilding(endpoints.map(each -> each.name)).stream()
                .filter(storedTables()::contains)
                .toList();
    }

    private List<String> storedTables() {
        return inOrderOfBuilding(matcher.savepoint.operators.stream().map(each -> each.name));
    }

    private static List<String> inOrderOfBuilding(Stream<String> names) {
        return names.filter(name -> OperatorNames.nodeId(name) != OperatorNames.NO_NODE)
                .sorted(
                        Comparator.comparingInt(OperatorNames::nodeId)
                                .thenComparing(Comparator.naturalOrder()))
                .map(OperatorNames::withoutCounts)
                .distinct()
                .toList();
    }
}
