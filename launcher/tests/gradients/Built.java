import java.nio.file.Files;
import java.nio.file.Path;
import scull.api.Scull;
import scull.ir.build.Initializer;
import scull.plan.spec.Mode;
import scull.train.Optimizer;
import scull.train.TrainingStep;
import scull.train.layer.*;

/** Writes a model that uses every layer, function and loss. measure_layers.py has its twin. */
final class Built {
  public static void main(String[] arguments) throws Exception {
    Layers nn = new Layers();
    String label = nn.floats("label", 1);
    String kind = nn.ids("kind", 1);
    String history = nn.ids("history", -1);
    String tags = nn.idSequence("tags");
    String dense = nn.floats("dense", 4);

    Initializer wide = Initializer.uniform(-1, 1, 0);
    Embedding items = nn.embedding("items", 9, 4).padding(0).initializer(wide);
    String tagRows = nn.embedding("tag_rows", 9, 4).dense().initializer(wide).apply(tags);
    String asked = items.apply(kind);
    String steps = nn.layerNorm("norm").apply(items.apply(history));
    String met = nn.attention("meet", 4, 2).apply(asked, steps, nn.mask(history, 0));
    String fields =
        nn.stack(
            nn.flatten(met),
            nn.pool(tagRows, Pool.SUM),
            nn.pool(tagRows, Pool.MEAN),
            nn.pool(tagRows, Pool.MAX),
            nn.pool(steps, Pool.MEAN),
            nn.batchNorm("batch").apply(dense));
    String mixed = nn.attention("mix", 6, 3).apply(fields);
    String pairs = nn.matmul(mixed, nn.transpose(nn.unitLength(mixed), 0, 2, 1));
    String parts = nn.concat(nn.pool(pairs, Pool.MAX), nn.pool(nn.reshape(mixed, 9, 4), Pool.SUM));
    Linear shared = nn.linear("shared", 3).withoutBias();
    String left = nn.gelu(shared.apply(nn.dropout(nn.slice(parts, -1, 0, 5), 0)));
    String right = nn.silu(shared.apply(nn.slice(parts, 1, 5, 10)));
    String bent = nn.add(nn.relu(left), nn.leakyRelu(right, 0.3), nn.tanh(left), nn.softmax(right));
    String logits = nn.divide(nn.multiply(bent, nn.detach(right)), nn.exp(nn.mean(bent, 1)));
    String logit = nn.linear("out", 1).initializer(wide).apply(logits);
    String score = nn.subtract(nn.dot(left, right), nn.log(nn.scale(nn.abs(logit), 2, 1)));
    Losses losses = nn.losses();
    String loss =
        nn.add(
            losses.binaryCrossEntropy(logit, label),
            losses.logLoss(nn.output("click", nn.sigmoid(score)), label),
            losses.crossEntropy(logits, kind),
            losses.squaredError(nn.sum(nn.square(left), -1), kind),
            losses.absoluteError(score, label),
            losses.huber(logit, label, 0.3),
            losses.hinge(score, logit, 0.5));

    TrainingStep step = nn.minimize(nn.output("loss", loss), Optimizer.sgd(0.1));
    Path folder = Files.createDirectories(Path.of(arguments[0]));
    Scull.write(step.main(), folder.resolve("main.pb"));
    Scull.write(step.startup(), folder.resolve("startup.pb"));
    var job = Scull.model(step).feeds(label, kind, history, tags, dense).mode(Mode.SYNC);
    job.strict().transpile().write(folder.resolve("job"));
  }
}
