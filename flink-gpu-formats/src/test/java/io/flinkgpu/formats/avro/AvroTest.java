package io.flinkgpu.formats.avro;

import static java.nio.charset.StandardCharsets.UTF_8;
import static org.assertj.core.api.Assertions.assertThat;
import static org.assertj.core.api.Assertions.assertThatThrownBy;

import io.flinkgpu.core.table.Schemas;
import io.flinkgpu.formats.StockFormat;
import io.flinkgpu.formats.TestFormats;
import io.flinkgpu.formats.decode.BadMessageException;
import io.flinkgpu.formats.decode.DecodeCheck;
import io.flinkgpu.formats.decode.DecodedRows;
import io.flinkgpu.formats.decode.MessageDecoder;
import io.flinkgpu.formats.decode.RandomFormats;
import io.flinkgpu.formats.spi.MessageReader;
import io.flinkgpu.testing.internal.FakeSchemaRegistry;
import io.flinkgpu.testing.internal.RandomData;
import io.flinkgpu.testing.internal.RowText;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Collections;
import java.util.List;
import java.util.Optional;
import java.util.Random;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.flink.api.common.serialization.SerializationSchema;
import org.apache.flink.avro.shaded.org.apache.avro.Schema;
import org.apache.flink.avro.shaded.org.apache.avro.generic.GenericDatumWriter;
import org.apache.flink.avro.shaded.org.apache.avro.io.Encoder;
import org.apache.flink.avro.shaded.org.apache.avro.io.EncoderFactory;
import org.apache.flink.table.data.RowData;
import org.apache.flink.table.types.logical.RowType;
import org.junit.jupiter.api.AfterEach;
import org.junit.jupiter.api.BeforeEach;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.params.ParameterizedTest;
import org.junit.jupiter.params.provider.MethodSource;

class AvroTest {
    /** The bytes that damage mostly inserts, because they mean something in Avro. */
    private static final String LIKELY = "\0\0\1\2\2\3\4\6\177\200\377";

    private FakeSchemaRegistry registry;

    @BeforeEach
    void startRegistry() throws IOException {
        registry = new FakeSchemaRegistry();
    }

    @AfterEach
    void stopRegistry() {
        registry.close();
    }

    /** A record of fields such as {@code id:'long'}, in JSON with single quotes. */
    private static String record(String name, String... fields) {
        return Arrays.stream(fields)
                .map(field -> "{'name':'" + field.replaceFirst(":", "','type':") + "}")
                .collect(
                        Collectors.joining(
                                ",", "{'type':'record','name':'" + name + "','fields':[", "]}"))
                .replace('\'', '"');
    }

    private StockFormat confluent() {
        return TestFormats.avroConfluent(registry.url());
    }

    private byte[] framed(String writer, byte... body) {
        return ByteBuffer.allocate(5 + body.length)
                .put((byte) 0)
                .putInt(registry.register(writer))
                .put(body)
                .array();
    }

    /** Random records by Avro's own generator. */
    private List<byte[]> written(String writer, int count) throws IOException {
        Schema schema = new Schema.Parser().parse(writer);
        List<byte[]> messages = new ArrayList<>();
        for (Object datum :
                new org.apache.flink.avro.shaded.org.apache.avro.util.RandomData(
                        schema, count, 1)) {
            ByteArrayOutputStream out = new ByteArrayOutputStream();
            Encoder encoder = EncoderFactory.get().binaryEncoder(out, null);
            new GenericDatumWriter<>(schema).write(datum, encoder);
            encoder.flush();
            messages.add(framed(writer, out.toByteArray()));
        }
        return messages;
    }

    /**
     * Damages the messages, and compares the kernel with Flink. Flink's deserializer is not safe to
     * run on damaged messages, so the expected rows come from our reader, which checks them first.
     */
    private static void assertDamageAgrees(
            RandomData data, StockFormat format, RowType schema, List<byte[]> clean, int frame)
            throws BadMessageException {
        MessageReader guarded = DecodeCheck.of(format, schema).reader();
        List<byte[]> messages = new ArrayList<>();
        for (byte[] message : clean) {
            byte[] body =
                    DecodeCheck.damaged(
                            data, Arrays.copyOfRange(message, frame, message.length), LIKELY);
            messages.add(
                    data.oneIn(4)
                            ? message
                            : ByteBuffer.allocate(frame + body.length)
                                    .put(message, 0, frame)
                                    .put(body)
                                    .array());
        }
        new DecodeCheck(
                        DecodeCheck.of(format, schema).reader(),
                        DecodeCheck.somePaths(data, guarded.schema()),
                        guarded::read)
                .assertAgreesWithFlink(messages);
    }

    @ParameterizedTest
    @MethodSource("io.flinkgpu.formats.decode.DecodeCheck#seeds")
    void whatFlinkWritesStaysWithTheKernelAndDamageAgrees(long seed) throws Exception {
        RandomData data = new RandomData(seed);
        for (int round = 0; round < 25; round++) {
            RowType schema = RandomFormats.avroSchema(data);
            SerializationSchema<RowData> writer =
                    DecodeCheck.serializer(TestFormats.avro(), schema);
            List<byte[]> clean =
                    Stream.generate(() -> writer.serialize(data.row(schema))).limit(100).toList();
            assertThat(
                            DecodeCheck.of(TestFormats.avro(), schema)
                                    .reading(DecodeCheck.somePaths(data, schema))
                                    .assertAgreesWithFlink(clean))
                    .isZero();
            assertDamageAgrees(data, TestFormats.avro(), schema, clean, 0);
        }
    }

    @Test
    void writersOfManyVersionsInOneBatchStayWithTheKernel() throws Exception {
        RowType schema =
                Schemas.parseAsDeclared(
                        "id BIGINT NOT NULL, name STRING, score DOUBLE, ratio FLOAT, blob BYTES,"
                                + " tags ARRAY<BIGINT>, home ROW<city STRING, zip INT>, counts"
                                + " MAP<STRING, DOUBLE>");
        List<byte[]> messages = new ArrayList<>();
        for (String writer :
                List.of(
                        record("First", "id:'int'"),
                        record(
                                "Promoted",
                                "ratio:'long'",
                                "score:'float'",
                                "blob:'string'",
                                "id:'long'",
                                "tags:{'type':'array','items':'int'}"),
                        record(
                                "Unions",
                                "id:['int','long']",
                                "name:['string','null']",
                                "score:['null','int','long','double']",
                                "ratio:'int'"),
                        record(
                                "Nested",
                                "home:" + record("Place", "zip:'int'", "street:'string'"),
                                "id:'long'",
                                "counts:{'type':'map','values':['null','int']}"),
                        record(
                                "Skipped",
                                "a:{'type':'enum','name':'E','symbols':['X','Y']}",
                                "b:{'type':'fixed','name':'F','size':3}",
                                "c:{'type':'map','values':{'type':'array','items':['E','F','boolean']}}",
                                "d:"
                                        + record(
                                                "other.Link",
                                                "next:['null','Link']",
                                                "e:" + record("Empty")),
                                "id:'long'",
                                "name:'string'"))) {
            messages.addAll(written(writer, 60));
        }
        Collections.shuffle(messages, new Random(1));
        DecodeCheck check = DecodeCheck.of(confluent(), schema);

        // A few of the linked lists are deeper than the kernel goes.
        assertThat(check.assertAgreesWithFlink(messages)).isLessThan(3);
        assertThat(check.byKernel(messages).rows()).hasSameSizeAs(messages);
        for (long seed = 0; seed < 5; seed++) {
            assertDamageAgrees(new RandomData(seed), confluent(), schema, messages, 5);
        }
    }

    @Test
    void aReadersOwnSchemaBringsDefaultsAliasesAndEnums() throws Exception {
        String reader =
                record(
                        "Event",
                        "id:'long','aliases':['key']",
                        "color:{'type':'enum','name':'Color','symbols':['RED','OTHER'],'default':'OTHER'},'default':'RED'",
                        "note:['string','null'],'default':'né'",
                        "weight:'double','default':0.1",
                        "level:'int','default':-7",
                        "good:'boolean','default':true",
                        "tags:{'type':'array','items':'string'},'default':[]",
                        "price:['null',{'type':'fixed','name':'Money','size':2,'logicalType':'decimal','precision':4,'scale':2}],'default':null");
        RowType schema =
                Schemas.parseAsDeclared(
                        "id BIGINT NOT NULL, color STRING NOT NULL, note STRING, weight DOUBLE NOT"
                            + " NULL, level INT NOT NULL, good BOOLEAN NOT NULL, tags ARRAY<STRING"
                            + " NOT NULL> NOT NULL, price DECIMAL(4, 2)");
        List<byte[]> messages = new ArrayList<>(written(record("Event", "key:'int'"), 20));
        messages.addAll(
                written(
                        record(
                                "Event",
                                "id:'long'",
                                "color:{'type':'enum','name':'Color','symbols':['BLUE','RED']}",
                                "price:{'type':'fixed','name':'Money','size':2}"),
                        40));
        DecodeCheck check =
                DecodeCheck.of(
                        new StockFormat(
                                StockFormat.CONFLUENT, confluent().optionsWith("schema", reader)),
                        schema);

        assertThat(check.assertAgreesWithFlink(messages)).isZero();
        assertThat(check.byKernel(messages).rows())
                .hasSize(60)
                .first()
                .asString()
                .contains("'RED'", "'né'", "-7");
    }

    @Test
    void whatAvroCannotResolveIsRefusedWithItsReason() throws Exception {
        DecodeCheck check = DecodeCheck.of(confluent(), Schemas.parseAsDeclared("id INT NOT NULL"));
        assertThatThrownBy(() -> check.byKernel(written(record("Wider", "id:'long'"), 1)))
                .hasMessageContaining("Found long, expecting int");
        assertThatThrownBy(() -> check.byKernel(written(record("Other", "x:'int'"), 1)))
                .hasMessageContaining("missing required field id");
        assertThat(check.byKernel(List.of(framed(record("Right", "id:'int'"), (byte) 2))).rows())
                .containsExactly("0(1)");
    }

    @Test
    void blocksThatStateTheirSizeAndBytesBehindTheRecordAreRead() throws Exception {
        DecodeCheck check =
                DecodeCheck.of(
                        TestFormats.avro(),
                        Schemas.parseAsDeclared("a ARRAY<INT NOT NULL> NOT NULL"));
        List<byte[]> messages = List.of(new byte[] {3, 4, 2, 4, 2, 6, 0, 99}, new byte[] {2, 8, 0});
        assertThat(check.byKernel(messages))
                .isEqualTo(new DecodeCheck.Result(List.of("0([1, 2, 3])", "1([4])"), 0, 0));
        try (DecodedRows onCpu = check.decode(Optional.empty(), messages)) {
            assertThat(RowText.of(onCpu.table())).containsExactly("([1, 2, 3])", "([4])");
        }
    }

    @Test
    void absurdLengthsAndNestingAreRefused() {
        DecodeCheck check = DecodeCheck.of(confluent(), Schemas.parse("s STRING"));
        byte[] twoBillion = {-2, -1, -1, -1, 14};
        byte[] links = new byte[100_000];
        Arrays.fill(links, (byte) 2);

        assertThatThrownBy(
                        () ->
                                check.byKernel(
                                        List.of(framed(record("Text", "s:'string'"), twoBillion))))
                .hasMessageContaining("in field s: a value claims 2013265919 bytes");
        assertThatThrownBy(
                        () ->
                                check.byKernel(
                                        List.of(
                                                framed(
                                                        record(
                                                                "Nulls",
                                                                "n:{'type':'array','items':'null'}"),
                                                        twoBillion))))
                .hasMessageContaining("in field n: a list claims 2013265919 items");
        assertThatThrownBy(
                        () ->
                                check.byKernel(
                                        List.of(
                                                framed(
                                                        record("Link", "next:['null','Link']"),
                                                        links))))
                .hasMessageContaining("nested more than 200 deep");
    }

    @Test
    void anUnknownIdIsABadMessageButABrokenRegistryFailsTheJob() throws Exception {
        DecodeCheck check = DecodeCheck.of(confluent(), Schemas.parse("id INT"));
        byte[] unknown = {0, 0, 0, 0, 77, 2};
        assertThatThrownBy(() -> check.byKernel(List.of(unknown)))
                .hasMessageContaining("no Avro schema with id 77");
        assertThatThrownBy(() -> check.byKernel(List.of("{}".getBytes(UTF_8))))
                .hasMessageContaining("does not begin with a zero");
        assertThat(
                        check.byKernel(
                                        Collections.nCopies(500, unknown),
                                        MessageDecoder.Mode.SETS_ASIDE)
                                .skipped())
                .isEqualTo(500);
        assertThat(registry.requests()).isLessThan(10);

        byte[] good = framed(record("Right", "id:'int'"), (byte) 2);
        DecodeCheck misled =
                DecodeCheck.of(
                        TestFormats.avroConfluent(registry.url() + "/wrong"),
                        Schemas.parse("id INT"));
        assertThatThrownBy(() -> misled.byKernel(List.of(good), MessageDecoder.Mode.SETS_ASIDE))
                .isInstanceOf(IllegalStateException.class)
                .hasMessageContaining("404 Not Found");

        registry.breakDown();
        assertThatThrownBy(() -> check.byKernel(List.of(good), MessageDecoder.Mode.SETS_ASIDE))
                .isInstanceOf(IllegalStateException.class)
                .hasMessageContainingAll("did not give the schema with id 1", "Out of order");
    }
}
