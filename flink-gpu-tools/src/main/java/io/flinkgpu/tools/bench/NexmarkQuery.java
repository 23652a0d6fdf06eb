package io.flinkgpu.tools.bench;

import java.util.Locale;
import org.apache.flink.annotation.Internal;

/** Nexmark's queries, over the view of {@link NexmarkTables}. */
@Internal
public enum NexmarkQuery {
    Q0("SELECT auction, bidder, price, `dateTime`, extra FROM bid"),
    Q1("SELECT auction, bidder, 0.908 * price AS price, `dateTime`, extra FROM bid"),
    Q2("SELECT auction, price FROM bid WHERE MOD(auction, 123) = 0"),
    Q10(
            """
            SELECT auction, bidder, price, `dateTime`, extra,
                   DATE_FORMAT(`dateTime`, 'yyyy-MM-dd') AS `day`, DATE_FORMAT(`dateTime`, 'HH:mm') AS `minute`
            FROM bid\
            """),
    Q12(
            """
            SELECT bidder, COUNT(*) AS bids, window_start, window_end
            FROM TUMBLE((SELECT *, PROCTIME() AS arrival FROM bid), DESCRIPTOR(arrival), INTERVAL '10' SECOND)
            GROUP BY bidder, window_start, window_end\
            """),
    Q14(
            """
            SELECT auction, bidder, 0.908 * price AS price,
                   CASE WHEN HOUR(`dateTime`) BETWEEN 8 AND 18 THEN 'day'
                        WHEN HOUR(`dateTime`) <= 6 OR HOUR(`dateTime`) >= 20 THEN 'night'
                        ELSE 'between' END AS shift,
                   `dateTime`, extra, count_char(extra, 'c') AS letters
            FROM bid WHERE 0.908 * price > 1000000 AND 0.908 * price < 50000000\
            """),
    Q21(
            """
            SELECT auction, bidder, price, channel,
                   CASE LOWER(channel) WHEN 'apple' THEN '0' WHEN 'google' THEN '1' WHEN 'facebook' THEN '2' WHEN 'baidu' THEN '3'
                        ELSE REGEXP_EXTRACT(url, '(&|^)channel_id=([^&]*)', 2) END AS channel_id
            FROM bid
            WHERE REGEXP_EXTRACT(url, '(&|^)channel_id=([^&]*)', 2) IS NOT NULL OR LOWER(channel) IN ('apple', 'google', 'facebook', 'baidu')\
            """),
    Q22(
            """
            SELECT auction, bidder, price, channel,
                   SPLIT_INDEX(url, '/', 3) AS outer_folder, SPLIT_INDEX(url, '/', 4) AS middle_folder, SPLIT_INDEX(url, '/', 5) AS inner_folder
            FROM bid\
            """);

    private final String sql;

    NexmarkQuery(String sql) {
        this.sql = sql;
    }

    public String sql() {
        return sql;
    }

    @Override
    public String toString() {
        return name().toLowerCase(Locale.ROOT);
    }
}
