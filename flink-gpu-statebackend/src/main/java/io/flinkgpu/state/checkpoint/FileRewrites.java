package io.flinkgpu.state.checkpoint;

import java.util.Collection;
import java.util.Comparator;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.UUID;

/**
 * Chooses the few files whose remaining blobs a checkpoint uploads again, so that the files can be
 * deleted: those that are mostly garbage, and small ones once there are many.
 */
final class FileRewrites {
    /** Beyond its first file, a checkpoint rewrites at most its new bytes divided by this. */
    private static final int NEW_BYTES_PER_REWRITTEN = 3;

    /** A file is small below the size of a full one divided by this. */
    private static final int SMALL_FILE_DIVISOR = 16;

    private static final int MAX_SMALL_FILES = 32;

    /** The part of one file that is still needed. */
    private static final class Usage {
        final UUID file;
        final long size;
        long storedBytes;
        long rawBytes;

        Usage(UUID file, long size) {
            this.file = file;
            this.size = size;
        }

        double share() {
            return (double) storedBytes / size;
        }
    }

    private FileRewrites() {}

    /**
     * Returns the files to rewrite.
     *
     * @param blobs all blobs of the checkpoint
     * @param stored those that are in files already
     */
    static Set<UUID> choose(List<Blob> blobs, BlobLocations stored, long fileBytes) {
        Map<UUID, Usage> usages = new HashMap<>();
        long newBytes = 0;
        for (Blob blob : blobs) {
            Extent extent = stored.extents().get(blob);
            if (extent == null) {
                newBytes += blob.bytes();
            } else {
                Usage usage =
                        usages.computeIfAbsent(
                                extent.file(),
                                file -> new Usage(file, stored.handleOf(file).getStateSize()));
                usage.storedBytes += extent.length();
                usage.rawBytes += blob.bytes();
            }
        }
        Set<UUID> chosen = mostlyGarbage(usages.values(), newBytes / NEW_BYTES_PER_REWRITTEN);
        usages.keySet().removeAll(chosen);
        chosen.addAll(smallest(usages.values(), fileBytes));
        return chosen;
    }

    /** Returns the emptiest file that is mostly garbage, and as many more as the budget allows. */
    private static Set<UUID> mostlyGarbage(Collection<Usage> usages, long budget) {
        Set<UUID> chosen = new HashSet<>();
        long bytes = 0;
        for (Usage usage :
                usages.stream().sorted(Comparator.comparingDouble(Usage::share)).toList()) {
            bytes += usage.rawBytes;
            if (usage.share() >= 0.5 || (!chosen.isEmpty() && bytes > budget)) {
                break;
            }
            chosen.add(usage.file);
        }
        return chosen;
    }

    /**
     * Returns the smallest files if there are too many small ones. Beyond the first few, a file
     * joins only if it is no larger than those together. So a file that was merged before is not
     * rewritten for the sake of a few tiny ones.
     */
    private static Set<UUID> smallest(Collection<Usage> usages, long fileBytes) {
        List<Usage> small =
                usages.stream()
                        .filter(usage -> usage.size < fileBytes / SMALL_FILE_DIVISOR)
                        .sorted(Comparator.comparingLong(usage -> usage.size))
                        .toList();
        Set<UUID> chosen = new HashSet<>();
        long bytes = 0;
        for (Usage usage : small.size() > MAX_SMALL_FILES ? small : List.<Usage>of()) {
            if (chosen.size() >= MAX_SMALL_FILES / 2
                    && (usage.size > bytes || bytes >= fileBytes)) {
                break;
            }
            chosen.add(usage.file);
            bytes += usage.size;
        }
        return chosen;
    }
}
