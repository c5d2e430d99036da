package scull.report.inspect;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.JsonGenerator;
import com.fasterxml.jackson.core.util.DefaultIndenter;
import com.fasterxml.jackson.core.util.DefaultPrettyPrinter;
import com.fasterxml.jackson.core.util.Separators;
import com.google.common.collect.Multiset;
import java.io.IOException;
import java.io.StringWriter;
import java.io.UncheckedIOException;
import java.util.List;
import java.util.OptionalLong;
import scull.ir.TensorType;
import scull.report.inspect.Inspection.BlockSize;
import scull.report.inspect.Inspection.Table;
import scull.report.inspect.Inspection.Tensor;

/** An inspection as JSON. Every key is always there, with null for what is not known. */
public final class InspectionJson {
  private final JsonGenerator json;

  private InspectionJson(JsonGenerator json) {
    this.json = json;
  }

  public static String render(Inspection inspection) {
    StringWriter text = new StringWriter();
    try (JsonGenerator json = new JsonFactory().createGenerator(text)) {
      Separators separators =
          Separators.createDefaultInstance().withObjectFieldValueSpacing(Separators.Spacing.AFTER);
      json.setPrettyPrinter(
          new DefaultPrettyPrinter(separators).withObjectIndenter(new DefaultIndenter("  ", "\n")));
      new InspectionJson(json).all(inspection);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
    return text + "\n";
  }

  private void all(Inspection program) throws IOException {
    json.writeStartObject();
    json.writeStringField("paddle_version", program.paddleVersion().orElse(null));
    json.writeNumberField("op_count", program.opCount());
    json.writeNumberField("var_count", program.varCount());
    objects("blocks", program.blocks(), this::block);
    tally("ops", program.opTypes());
    json.writeNumberField("parameter_bytes", program.parameterBytes());
    json.writeBooleanField("parameters_marked", program.parametersMarked());
    objects("parameters", program.parameters(), this::parameter);
    objects("tables", program.tables(), this::table);
    objects("feeds", program.feeds(), this::feed);
    tally("devices", program.devices());
    json.writeEndObject();
  }

  private void block(BlockSize block) throws IOException {
    json.writeNumberField("index", block.index());
    json.writeNumberField("parent", block.parent());
    json.writeNumberField("ops", block.ops());
    json.writeNumberField("vars", block.vars());
  }

  private void parameter(Tensor parameter) throws IOException {
    tensor(parameter);
    number("bytes", parameter.bytes());
  }

  private void feed(Tensor feed) throws IOException {
    tensor(feed);
    number("lod_level", feed.type().stream().mapToLong(TensorType::lodLevel).findFirst());
  }

  private void table(Table table) throws IOException {
    json.writeStringField("name", table.name());
    number("rows", table.rows());
    number("width", table.width());
    json.writeNumberField("lookups", table.lookups());
    json.writeBooleanField("remote", table.remote());
  }

  private void tensor(Tensor tensor) throws IOException {
    json.writeStringField("name", tensor.name());
    json.writeStringField("dtype", tensor.type().map(t -> t.dataType().label()).orElse(null));
    json.writeFieldName("shape");
    if (tensor.type().isPresent()) {
      long[] shape = tensor.type().get().shape().stream().mapToLong(Long::longValue).toArray();
      json.writeArray(shape, 0, shape.length);
    } else {
      json.writeNull();
    }
  }

  private void number(String key, OptionalLong value) throws IOException {
    if (value.isPresent()) {
      json.writeNumberField(key, value.getAsLong());
    } else {
      json.writeNullField(key);
    }
  }

  private void tally(String key, Multiset<String> counts) throws IOException {
    json.writeObjectFieldStart(key);
    for (Multiset.Entry<String> entry : counts.entrySet()) {
      json.writeNumberField(entry.getElement(), entry.getCount());
    }
    json.writeEndObject();
  }

  private <T> void objects(String key, List<T> items, Fields<T> fields) throws IOException {
    json.writeArrayFieldStart(key);
    for (T item : items) {
      json.writeStartObject();
      fields.write(item);
      json.writeEndObject();
    }
    json.writeEndArray();
  }

  private interface Fields<T> {
    void write(T item) throws IOException;
  }
}
